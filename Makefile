# Every target builds .venv first. That needs python3 (3.11 or later), git and a package index.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
KIT := $(BIN)/talon-conformance
TOOL := PYTHONPATH=tools $(BIN)/python -m
FEATURE := kestrel-feature-talon
SOVEREIGNS ?= 0.53.20 0.55.3
RELEASES := $(addprefix 0.2.,0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) 0.3.0 0.3.1

# Otherwise every start compiles the suite and its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-releases test-lowest lint demo docs coverage baselines matrix fidelity mutants \
	mutants-automatic mutants-published regressions gated misshapen self-diff variants bench constraints

run: $(READY)
	$(KIT) run $(ARGS)

test: $(READY)
	$(KIT) run --strict
	$(BIN)/pytest -q -n auto --dist worksteal -m "not releases"

# One worker more than there are cores, since the test of a real deployment mostly waits.
test-releases: $(READY)
	$(BIN)/pytest -q -n $$(($$(nproc) + 1)) --dist worksteal -m releases

# Each command, on the oldest version of each dependency that pyproject.toml allows.
test-lowest: LOWEST := build/lowest/bin
test-lowest: $(READY)
	$(BIN)/uv venv -q --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install -q --python $(LOWEST)/python --resolution lowest-direct -e .
	$(LOWEST)/talon-conformance run --strict --shard 1/20
	$(LOWEST)/pytest -q -n auto -W ignore::DeprecationWarning tests/releases/test_every_command.py

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=reference $(BIN)/lint-imports

demo: $(READY)
	$(BIN)/python -m demo

docs: $(READY)
	$(TOOL) generate_docs

coverage: export COVERAGE_FILE := $(CURDIR)/build/coverage/.coverage
coverage: $(READY)
	mkdir -p build
	$(KIT) run --strict --coverage-dir build/coverage > build/coverage.txt
	@echo "The suite alone: $$($(BIN)/coverage report --format=total)%"
	$(BIN)/coverage run --append -m pytest -q tests/reference
	$(BIN)/coverage report --fail-under=90

baselines: $(READY)
	for version in 0.2.13 0.3.1; do \
	  $(KIT) run --target $(FEATURE)==$$version \
	    --write-baseline fixtures/baselines/$(FEATURE)-$$version.toml $(ARGS) || exit; \
	done
	$(KIT) run --target tools/third --profile core --profile pipeline \
	  --write-baseline fixtures/baselines/talon-third.toml $(ARGS)

matrix: $(READY)
	mkdir -p build
	$(KIT) matrix $(addprefix $(FEATURE)==,$(RELEASES)) reference \
	  --json build/matrix.json --html build/matrix.html --markdown build/matrix.md
	$(TOOL) release_history build/matrix.json

fidelity: $(READY)
	$(TOOL) fidelity $(addprefix --sovereign ,$(SOVEREIGNS)) reference $(FEATURE)==0.3.1

mutants: $(READY)
	$(TOOL) mutants.written
	$(TOOL) mutants.changed

variants: $(READY)
	$(TOOL) variants.run $(ARGS)

mutants-automatic: $(READY)
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e ".[mutation]"
	$(TOOL) mutants.automatic $(ARGS)

mutants-published: $(READY)
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e ".[mutation]"
	$(TOOL) mutants.sampled $(ARGS)

regressions: $(READY)
	$(TOOL) mutants.planted $(ARGS)

gated: $(READY)
	$(TOOL) mutants.gated $(ARGS)

misshapen: $(READY)
	$(TOOL) misshapen $(ARGS)

self-diff: $(READY)
	$(TOOL) self_diff $(ARGS)

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)

constraints: $(READY)
	$(BIN)/uv pip install --python $(BIN)/python --upgrade -e ".[dev,mutation]"
	head -n 1 constraints.txt > .venv/constraints
	$(BIN)/uv pip freeze --python $(BIN)/python --exclude-editable >> .venv/constraints
	mv .venv/constraints constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt uv
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e ".[dev]"
	touch $@
