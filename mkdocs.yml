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
  features: [content.code.copy, navigation.footer, search.highlight]

extra:
  generator: false

# Each entry is a pattern; see docs/tools/navigation.py.
nav:
  - index.md
  - Learn: [install.md, quickstart.md, tutorial.md, choosing.md, limits.md, notebook.md,
            other-tools.md, glossary.md]
  - Data: [own-data.md, adapters/wide-tables.md, adapters/table.md, adapters/*.md, files.md,
           updating.md, synthetic.md]
  - Questions: [tasks/files.md, tasks/gallery.md, tasks/targets.md, codes.md, drugs-and-units.md,
                mentions.md, tasks/index.md, tasks/*.md]
  - Models: [comparison.md, models/*.md, features.md, text.md, training.md, tuning.md, pretrain*.md]
  - Results: [runs.md, evaluation.md, statistics.md, reports.md, sharing.md, studies.md]
  - Large data: [scale.md, performance.md]
  - Programming: [python.md, cookbook.md, plugins*.md, architecture.md]
  - Reference: [reference/commands.md, reference/*.md]
  - "*.md"

hooks: [docs/tools/navigation.py]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3
