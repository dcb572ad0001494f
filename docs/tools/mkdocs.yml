site_name: Osprey
docs_dir: ..
site_dir: ../../build/site
exclude_docs: tools/
use_directory_urls: false  # So that the site also opens from disk.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
plugins:
  - search: { separator: '[\s\-:,=()]+' }
extra_javascript: [search.js]
markdown_extensions:
  - sane_lists
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start: [index.md, tutorial.md, playing.md]
  - The games: [rules.md, games.md, own-games.md]
  - Train an agent: [training.md, own-training.md, environment.md, features.md, jax.md, openspiel.md, datasets.md, language-models.md]
  - Benchmark a strategy: [benchmark.md, own-agents.md, agents.md, studies.md, reviews.md, exploitability.md, solving.md]
  - Run a tournament: [tournaments.md, programs.md]
  - Look up: [reference.md, glossary.md, formats.md, performance.md, changelog.md, contributing.md]
