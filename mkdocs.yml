site_name: relate
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # or each page would fetch its fonts
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            extensions:
              - griffe_sphinx # reads the "#:" comments of attributes
              - docs/without_defaults.py
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Guide:
      - guide/review-a-model.md
      - guide/interactions.md
      - guide/understand-a-table.md
      - guide/global-and-local.md
      - guide/reasons.md
      - guide/concepts.md
      - guide/plugin.md
      - guide/terms.md
      - guide/from-shap.md
  - Reference:
      - report.md
      - review.md
      - interactions.md
      - command-line.md
      - data.md
      - models.md
      - explainers.md
      - serving.md
      - methods.md
      - structures.md
      - concepts.md
      - scaling.md
      - plugins.md
      - file-format.md
      - benchmarks.md
      - architecture.md
      - API:
          - Overview: api.md
          - api/explaining.md
          - api/fitting.md
          - api/concepts.md
          - api/defaults.md
          - api/interfaces.md
          - api/testing.md
