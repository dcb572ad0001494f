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
markdown_extensions:
  - sane_lists
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start: [index.md, tutorial.md, notebooks.md, playing.md, glossary.md]
  - The games:
      - rules.md
      - games.md
      - games/scopa.md
      - games/scopone.md
      - games/escoba.md
      - games/pasur.md
      - games/mini.md
      - own-games.md
  - Environments: [environment.md, features.md, jax.md, datasets.md, openspiel.md]
  - Agents and training: [agents.md, own-agents.md, programs.md, training.md, own-training.md, imitation.md, language-models.md, examples.md]
  - Measuring: [benchmark.md, tournaments.md, reviews.md, studies.md, performance.md]
  - Exact answers: [solving.md, exploitability.md, solved-games.md]
  - Look-up: [reference.md, formats.md, sources.md, changelog.md, contributing.md]
