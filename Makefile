PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
TESTS ?= tests
# The algorithms, the store and the commands, and real runs of pytest, unittest, selection, watch and proofs.
QUICK = $(addprefix tests/,core python store cli released test_project.py jvm/test_changes.py jvm/test_names.py \
	data/test_algorithms.py data/test_matrix_files.py data/test_reports_and_coverage.py lab/test_statistics.py \
	plugin/test_run.py plugin/test_affected.py selection/test_generated.py selection/test_matching.py \
	teams/test_unittest.py watch/test_check.py worker/test_details.py)
PINS ?=
PIP ?= $(VENV)/bin/python -m pip
DEMO = .venv-demo
RUN = PATH="$(abspath $(VENV))/bin:$$PATH"

.PHONY: test test-all lint demo demo-java

test: TESTS = $(QUICK)
test test-all: $(VENV)/installed
	$(RUN) pytest --redfirst -n auto --dist loadfile $(TESTS)

lint: $(VENV)/installed
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	javac --release 8 -Xlint:all,-options -Werror -d .tools/lint \
		-cp "$$($(RUN) python -c 'from redfirst.languages.jvm.toolchain import asm_jars; print(*asm_jars(), sep=":")')" \
		$$(find src/redfirst/languages/jvm/agent -name '*.java')

demo: $(DEMO)/installed
	$(DEMO)/bin/python examples/python/demo.py

demo-java: $(DEMO)/installed
	PATH="$(abspath $(DEMO))/bin:$$PATH" python examples/java/demo.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	VIRTUAL_ENV=$(VENV) $(PIP) install --quiet --editable '.[$(EXTRAS)]' $(PINS)
	touch $@

$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --editable . pytest
	touch $@
