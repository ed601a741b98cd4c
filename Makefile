# Every target sets up what it needs, once. Only Python 3.11 and make must be installed.
PYTHON ?= $(shell python3.11 -c "" 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
UV := uv==0.14.0

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL = { $(SUDO) apt-get update -qq; \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(1); }
PANGO := libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0

# macOS does not search Homebrew's libraries, and drops this variable when it starts a shell.
BREW := $(if $(filter Darwin,$(shell uname)),$(shell brew --prefix 2>/dev/null))
RUN := $(if $(BREW),DYLD_FALLBACK_LIBRARY_PATH="$(BREW)/lib" )$(BIN)

.PHONY: example state-example test quick lint docs pins setup

example: setup
	$(RUN)/equate run config/config.yaml --out results

state-example: setup
	@test -d simulated || $(RUN)/equate simulate --example state --out simulated
	$(RUN)/equate run simulated/config.yaml --out simulated/results

test: setup
	$(RUN)/pytest -n 2 --dist loadfile

# Skips the tests that run the workflow or the command.
quick: setup
	EQUATE_QUICK_TESTS=1 $(RUN)/pytest -n 2 --dist loadfile -q

lint: .venv/has-packages
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-packages
	$(BIN)/python docs/generate.py

# Keeps the versions already pinned. `make pins UPGRADE=1` moves to the newest.
pins: .venv/has-uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make pins" $(if $(UPGRADE),--upgrade) \
		--output-file requirements.txt

setup: .venv/has-packages .venv/has-pango

.venv/has-uv:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11))" || \
		{ echo "Python 3.11 is needed. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	@if ! $(PYTHON) -c "import ensurepip" 2>/dev/null && command -v apt-get >/dev/null; then \
		echo "Python's venv module is missing: installing it with apt."; \
		$(call APT_INSTALL,$(notdir $(PYTHON))-venv); \
	fi
	@echo "Creating .venv."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check $(UV)
	@touch $@

# uv is much the quicker, but only pip reads pip's settings for a proxy or a mirror.
# Bytecode halves the start-up of every job; the libraries' own tests are never imported.
.venv/has-packages: requirements.txt pyproject.toml .venv/has-uv
	@echo "Installing the pinned packages."
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps -r requirements.txt -e . || \
		{ echo "uv failed: trying pip."; \
		$(BIN)/python -m pip install --quiet --no-compile --no-deps -r requirements.txt -e .; }
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/(tests|mypyc?)/' .venv/lib equate_lib || true
	@touch $@

.venv/has-pango: | .venv/has-packages
	@if $(RUN)/python -c "import weasyprint" >/dev/null 2>&1; then :; \
	elif command -v apt-get >/dev/null; then \
		echo "Pango, which sets the text of the PDFs, is missing: installing it with apt."; \
		$(call APT_INSTALL,$(PANGO) fonts-dejavu-core) && $(RUN)/python -c "import weasyprint"; \
	elif command -v brew >/dev/null; then \
		echo "Pango, which sets the text of the PDFs, is missing: installing it with Homebrew."; \
		brew install pango && $(RUN)/python -c "import weasyprint"; \
	else \
		echo "Pango, which sets the text of the PDFs, is missing. Install it and run make again."; \
		exit 1; \
	fi
	@touch $@
