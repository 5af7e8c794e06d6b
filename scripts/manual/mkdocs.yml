site_name: dprobe
docs_dir: ../../docs
site_dir: ../../site
# So that the site opens from a folder, and paths in <img> are those of the repository.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - reference.py
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start here: index.md
  - Tutorial: tutorial.md
  - Methods: methods.md
  - How to:
      - card.md
      - studies.md
      - data.md
      - models.md
      - training-runs.md
      - probes.md
      - documents.md
      - spans.md
      - links.md
      - attributes.md
      - transfer.md
      - results.md
      - predict.md
      - score.md
      - contrast.md
      - contrast-data.md
      - suites.md
      - surprisal.md
      - intervene.md
      - patching.md
      - report.md
      - python.md
      - cache.md
      - hardware.md
  - Reference:
      - commands.md
      - api.md
      - corpora.md
      - formats.md
      - specification.md
      - measurements.md
      - scores.md
      - benchmark.md
      - reproduction.md
      - development.md
