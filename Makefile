PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo lint test slow-test stack-test bench constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/xaigate run quickstart

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

slow-test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

.venv/.server: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[server]'
	touch $@

# Against real PostgreSQL, SeaweedFS and MLflow servers; see docs/deployment.md.
stack-test: .venv/.server
	tools=$$(infra/install_stack_tools.sh) && PATH="$(CURDIR)/$(BIN):$$tools:$$PATH" XAIGATE_STACK_TEST=1 $(BIN)/pytest tests/stack

# WEIGHTS is a three-class timm DenseNet-121, and IMAGES a folder such as COVID-QU-Ex; see docs/performance.md.
WEIGHTS ?= ../shared/models/densenet121-chest-xray.safetensors
IMAGES ?= ../shared/data/covid_qu_ex
RACE = $(BIN)/python -m benchmarks.$(1) --weights "$(WEIGHTS)" --images "$(IMAGES)"
bench: install
	$(call RACE,explainers) $(OPTIONS)
	$(call RACE,explainers) --networks resnet50 vit_small_patch16_224 --samples 300 --repeats 1 --peers fp32 'channels last' tuned $(OPTIONS)
	$(call RACE,equal_error) $(OPTIONS)
	$(call RACE,sanity) --samples 500 --repeats 10 $(OPTIONS)

# Pins whatever is installed in .venv.
constraints:
	echo "# The versions that the tests pass with. Written by \`make constraints\`." > constraints.txt
	$(BIN)/python -m pip list --format freeze --exclude xaigate --exclude pip | sed 's/+.*//' >> constraints.txt
