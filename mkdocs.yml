site_name: zoo
site_description: Reading comprehension that shows its evidence
# The pages stay where a reader of the repository finds them, so that the same links work in both.
docs_dir: .
site_dir: build/site
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/**
  !/examples/**
  !/notebooks/*.ipynb
  !/recipes/*.yaml
  !/zoo/pretrained/*/README.md
  __pycache__/
not_in_nav: |
  /examples/**
  /zoo/**
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  # The site makes no outside requests.
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: white }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black }
markdown_extensions: [pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - same-dir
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
            merge_init_into_class: true
            members_order: source

nav:
  - README.md
  - Answering:
      - docs/documents.md
      - docs/serving.md
      - docs/file-formats.md
      - docs/shipped-models.md
  - Training:
      - docs/cli.md
      - docs/data.md
      - docs/training.md
      - docs/lightning.md
      - docs/experiments.md
      - docs/wandb.md
      - docs/saved-models.md
      - docs/docker.md
  - Models:
      - SAE: docs/sae.md
      - EFT: docs/eft.md
      - SDNet: docs/sdnet.md
      - docs/results.md
      - docs/performance.md
  - Reference:
      - docs/api.md
      - docs/adding-a-model.md
      - CONTRIBUTING.md
      - CHANGELOG.md
