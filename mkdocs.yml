site_name: acebench
strict: true
use_directory_urls: false  # so that the built pages also open as files
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [acebench, specs]

theme:
  name: material
  font: false  # the pages load nothing from the network
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Overview: index.md
  - tutorial.md
  - How to:
      - guide/models.md
      - guide/data.md
      - guide/method.md
      - guide/tools.md
      - guide/library.md
      - guide/experiment.md
      - guide/cost.md
      - guide/results.md
      - guide/notebook.md
      - guide/studies.md
      - guide/reviewers.md
      - guide/verify.md
      - guide/suite.md
      - guide/leaderboard.md
      - guide/plugins.md
      - guide/appworld.md
  - Reference:
      - reference/cli.md
      - reference/api.md
      - reference/methods.md
      - reference/differences.md
      - reference/agents.md
      - reference/datasets.md
      - reference/data-files.md
      - reference/scorers.md
      - reference/suites.md
      - reference/models.md
      - reference/providers.md
      - reference/gateway.md
      - reference/plugins.md
      - reference/sandbox.md
      - reference/checks.md
      - reference/verification.md
      - reference/reports.md
      - reference/json.md
      - reference/statistics.md
      - Protocol: specs/protocol.md
      - Run format: specs/run-format.md
  - About:
      - glossary.md
      - limits.md
      - results.md
      - performance.md
      - upgrading.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - architecture.md
