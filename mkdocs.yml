site_name: cwsrkit
site_description: Multi-scale simulation that explains itself and gives the same bits on every route
site_dir: build/manual
exclude_docs: hooks/
hooks: [docs/hooks/checkout.py, docs/hooks/tables.py]
watch: [cwsrkit, README.md]
strict: true
# So that the pages can be read from a folder, with no server.
use_directory_urls: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # The theme's fonts would come from another host.
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, navigation.top, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/hooks/docstrings.py]
            docstring_section_style: list
            group_by_category: false
            line_length: 90
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

# Pages under checkout/ are the files outside docs/, which docs/hooks/checkout.py brings in.
nav:
  - Start:
      - Home: index.md
      - Install and run: checkout/README.md
      - concepts.md
      - checkout/tutorials/README.md
      - coming-from.md
      - gallery.md
  - Models:
      - modelling.md
      - rules.md
      - timing.md
      - chance.md
      - data.md
      - units.md
      - transfers.md
      - spaces.md
      - populations.md
      - procedures.md
      - constraints.md
      - tracks.md
      - deviations.md
      - evolution.md
      - worldscript.md
  - Worlds:
      - running.md
      - explaining.md
      - dashboard.md
      - experiments.md
      - storing.md
      - command-line.md
  - Speed and limits:
      - routes.md
      - routing-study.md
      - benchmarks.md
      - limits.md
  - Reference:
      - reference/model.md
      - reference/scales.md
      - reference/expressions.md
      - reference/functions.md
      - reference/world.md
      - reference/explanations.md
      - reference/router.md
      - reference/experiments.md
      - reference/files.md
      - reference/gallery.md
      - reference/errors.md
      - format.md
  - Internals: internals.md
