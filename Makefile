PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --disable-pip-version-check
# Prints a dot every two seconds until the command after it ends, since pip unpacks in silence.
TICKING = (while sleep 2; do printf . >&2; done) & trap "kill $$!" EXIT; trap "exit 1" INT TERM;
RUN := runs/$(shell date +%Y-%m-%d-%H%M%S)
WORKERS ?= $(shell cores=$$(OMP_NUM_THREADS= nproc 2>/dev/null || getconf _NPROCESSORS_ONLN); echo $$((cores < 4 ? cores : 4)))

.PHONY: run install dev test test-bounds lint bench ladder agents docs reference pictures dist-check test-oldest

## Train for a minute on up to four cores, then play the baselines.
run: install
	$(BIN)/python train.py --minutes 1 --workers $(WORKERS) --out $(RUN)
	$(BIN)/python evaluate.py $(RUN) random greedy expert --schedule gauntlet --decks 5000

install: .venv/installed
dev: .venv/installed-dev

test: dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal

## Kernels check no bounds, except in this pass.
test-bounds: dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/test_conformance.py tests/osprey_env/core/test_variants.py \
		tests/osprey_env/core/test_rules.py tests/osprey_env/core/test_view.py \
		tests/osprey_env/core/test_tables.py tests/osprey_env/features tests/agents/players/test_players.py \
		tests/agents/training/test_move_ppo.py tests/test_bad_input.py \
		-k "not rung and not beats and not gb_cap and not checkers and not published"

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench .venv-peers/installed
	$(BIN)/python -m benchmarks.speed .venv-peers/bin/python $(ROWS)

ladder: install
	$(BIN)/python -m benchmarks.ladder runs/ladder 2

## Train the shipped networks again; `make -j2 agents` trains two at once.
agents: $(addprefix agent-,scopone scopa escoba pasur mini general duel distilled)
agent-%: install
	$(BIN)/osprey train --config agents/players/networks/weights/$*.toml --out $(RUN)-$*
	cp $(RUN)-$*/agent.safetensors agents/players/networks/weights/$*.safetensors
agent-distilled: agent-duel
	$(BIN)/python -m agents.training.learners.distillation

## Build the manual as a site in build/site. A broken link fails it.
docs: dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --config-file docs/tools/mkdocs.yml

reference: dev
	$(BIN)/python docs/tools/make_reference.py

pictures: dev
	$(BIN)/python docs/tools/make_pictures.py

dist-check:
	PYTHON=$(PYTHON) .ci/dist-check

test-oldest:
	PYTHON=$(PYTHON) .ci/test-oldest

$(BIN)/python:
	@echo "Making the environment .venv"
	@$(TICKING) $(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Osprey and what it needs; PyTorch is the largest part"
	@$(TICKING) $(BIN)/python $(PIP) --no-compile --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(PIP) --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@ .venv/installed

.venv-peers/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python $(PIP) --quiet --requirement $<
	touch $@
