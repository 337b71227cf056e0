site_name: lissom
site_description: Fast, exact curve fitting, for one curve or a million

theme:
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - installing.md
  - choosing.md
  - examples.md
  - Methods:
      - splines.md
      - losses.md
      - noise.md
      - shapes.md
      - local.md
      - bases.md
      - gam.md
      - gam-analysis.md
      - gam-batches.md
      - linear.md
  - Data and results:
      - batches.md
      - features.md
      - Tests and AIC: inference.md
      - saving.md
  - Other libraries:
      - xarray.md
      - sklearn.md
      - seaborn.md
      - migrating.md
  - Reference:
      - api.md
      - docstrings.md
      - limits.md
      - speed.md
      - Numerics:
          - Splines and local regression: numerics/curves.md
          - Features and bands: numerics/features.md
          - Regression on a basis: numerics/basis.md
          - Additive models: numerics/gam.md
          - Linear models: numerics/linear.md
      - architecture.md

exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "^__(call|getitem|iter|contains)__$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
