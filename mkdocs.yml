site_name: ehrkit
site_description: From raw health records to a prediction model you can trust.
# With links to files, not folders, the site can be read from a disk.
use_directory_urls: false

theme:
  name: material
  font: false  # The default fonts come from the network.
  icon:
    logo: material/pulse
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      accent: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      accent: teal
  features: [content.code.copy, navigation.footer, navigation.indexes, search.highlight]

extra:
  generator: false

# Each entry is a pattern; see docs/reference/generate.py.
nav:
  - index.md
  - quickstart.md
  - own-data.md
  - updating.md
  - limits.md
  - Data: [files.md, adapters/*.md, codes.md, drugs-and-units.md, synthetic.md, cookbook.md]
  - Tasks: [tasks/*.md]
  - Models: [models/*.md, features.md, text.md, mentions.md, training.md]
  - Results: [runs.md, evaluation.md, reports.md, sharing.md, studies.md]
  - Large data: [scale.md, performance.md]
  - Extending: [plugins*.md, architecture.md]
  - Reference: [reference/*.md]

hooks: [docs/reference/generate.py]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_signature_annotations: true
            separate_signature: true
            show_if_no_docstring: true
            inherited_members: true
            line_length: 80
            members_order: source
            filters: ["!^_"]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3
