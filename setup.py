"""The list of packages. Everything else about the build is in pyproject.toml.

Its `packages.find` cannot also take simulations/, which a wheel holds as cogsim.simulations.
"""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["cogsim", "cogsim.*"]), "cogsim.simulations"])
