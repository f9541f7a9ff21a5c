# `mkdocs build` writes the manual to site/, and `mkdocs serve` shows it in a browser.
site_name: cogsim
site_description: Simulated subjects that learn, imagine and can be lesioned
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: "*.py*"

validation:
  omitted_files: warn # so that a page which the navigation lacks fails the build
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Its fonts would come from the network.
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options:
              # Classes of settings take their keywords from pydantic, and show no signature.
              warn_missing_types: false
              warn_unknown_params: false
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - first-subject.md
      - tutorial.md
      - notebook.md
  - How-to guides:
      - Use your own material:
          - tables.md
          - images.md
          - trials.md
          - Fit your data: fitting.md
          - inventing.md
          - other-models.md
      - Add a part:
          - extending.md
          - own-generator.md
          - own-learner.md
          - own-study.md
          - longitudinal.md
      - Run and share:
          - batches.md
          - reports.md
          - explore.md
  - Reference:
      - glossary.md
      - commands.md
      - specs.md
      - formats.md
      - The models:
          - learner.md
          - rival-models.md
          - generator.md
          - lesions.md
          - spiking.md
          - made.md
      - How a table is modelled:
          - tables-learning.md
          - tables-imagining.md
          - tables-judge.md
      - statistics.md
      - Python reference:
          - api/subjects.md
          - api/runs.md
          - api/fitting.md
          - api/analysis.md
          - api/parts.md
      - architecture.md
      - performance.md
  - Findings:
      - findings.md
      - Lesions:
          - studies/dissociation.md
          - studies/imagery.md
          - studies/groups.md
          - studies/onset.md
          - studies/replay.md
          - studies/rival.md
          - studies/spiking.md
      - Learning and imagining:
          - studies/paper.md
          - studies/development.md
          - studies/category-learning.md
          - studies/invention.md
          - studies/transfer.md
          - studies/made.md
      - Children:
          - studies/balance-scale.md
          - studies/conservation.md
          - studies/transitivity.md
          - studies/seriation.md
          - studies/habituation.md
          - studies/correlated-features.md
          - studies/probability-learning.md
