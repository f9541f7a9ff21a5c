"""`python -m cogsim.cli`, for when the `cogsim` command is not on the path."""

from cogsim.cli import main

if __name__ == "__main__":
    main()
