PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP) --quiet --no-compile --constraint constraints.txt
# Prints a dot every two seconds until the command after it ends, since pip unpacks in silence.
TICKING = (while sleep 2; do printf . >&2; done) & trap "kill $$!" EXIT; trap "exit 1" INT TERM;
RUN := runs/$(shell date +%Y-%m-%d-%H%M%S)
WORKERS ?= $(shell cores=$$(OMP_NUM_THREADS= nproc 2>/dev/null || getconf _NPROCESSORS_ONLN); echo $$((cores < 4 ? cores : 4)))

.PHONY: run install dev test test-slow test-all test-bounds lint bench ladder agents references docs serve-docs reference pictures dist-check test-oldest

## Train for a minute on up to four cores, then play the baselines.
run: install
	$(BIN)/python train.py --minutes 1 --workers $(WORKERS) --out $(RUN)
	$(BIN)/python evaluate.py $(RUN) random greedy expert --schedule gauntlet --decks 5000

install: .venv/installed
dev: .venv/installed-dev

## The everyday tests, which touch every module and every command.
test: dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

## The rest: strength, whole examples, clusters, the browser, the cache and long conformance runs.
test-slow: dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

## Both tiers in one pass, so that they collect, compile and train what they share only once.
test-all: dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal

## Kernels check no bounds, except in this pass.
test-bounds: dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/test_conformance.py tests/osprey_env/core/ruleset/test_variants.py \
		tests/osprey_env/core/ruleset/test_definitions.py \
		tests/osprey_env/core/ruleset/test_rules.py tests/osprey_env/core/one_game/test_view.py \
		tests/osprey_env/core/many_games/test_tables.py tests/osprey_env/features tests/agents/players/test_players.py \
		tests/agents/players/search/test_response.py \
		tests/agents/training/learners/test_move_ppo.py tests/test_bad_input.py \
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
agents: $(addprefix agent-,scopone scopa escoba pasur mini general duel nash)
agent-%: install
	$(BIN)/osprey train --config agents/players/networks/weights/$*.toml --out $(RUN)-$*
	cp $(RUN)-$*/agent.safetensors agents/players/networks/weights/$*.safetensors
agent-nash: install
	$(BIN)/osprey solve --variant mini --tolerance 1e-6 --out $(RUN)-nash.safetensors
	cp $(RUN)-nash.safetensors agents/players/solving/mini.safetensors

## Make the benchmark's references again; `make -j2 references` makes two at once.
REFERENCES := sb3.cards sb3.duel $(addprefix move-ppo.,cards equilibrium transfer teams duel) \
	champion.duel champion.text ismcts.equilibrium ismcts.text search.equilibrium search.text \
	random greedy expert ppo-1 ppo endgame nash
references: $(addprefix reference-,$(REFERENCES))
	$(BIN)/python -m benchmarks.references figure runs/references
reference-%: install
	$(BIN)/python -m benchmarks.references $* runs/references

## Serve the manual on this machine only. Its search does not work from disk.
serve-docs: dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs serve --config-file docs/tools/mkdocs.yml --dev-addr 127.0.0.1:8001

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
	@$(INSTALL) --upgrade pip  # It reads an index twice as fast as the pip of Python 3.11.

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Osprey and what it needs, and compiling its kernels meanwhile"
	@$(TICKING) $(MAKE) --silent --jobs 2 install-rest precompile PACKAGE=.
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Osprey with its extra $*"
	@$(TICKING) $(MAKE) --silent --jobs 2 install-rest precompile PACKAGE='.[$*]'
	@touch $@ .venv/installed

# Pip uses one core, and PyTorch takes it longest. So the kernels' libraries come first, beside
# PyTorch, and the kernels are compiled while pip installs the rest.
.PHONY: install-torch install-numba install-rest precompile
install-torch:
	$(INSTALL) --no-deps torch
install-numba:
	$(INSTALL) --no-warn-conflicts cloudpickle filelock lazy-loader numba orjson pettingzoo pydantic safetensors scipy
install-rest: install-torch install-numba
	$(INSTALL) --editable '$(PACKAGE)'
	$(BIN)/python -c "import agents.training.run"  # The first import compiles their Python files.
precompile: install-numba
	$(BIN)/python -m agents.training.precompile

.venv-peers/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python $(PIP) --quiet --requirement $<
	touch $@
