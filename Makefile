# Each target sets up what it needs: Debian packages (with sudo, unless you are root) and .venv.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

BASE_PACKAGES := gcc libc6-dev python3-dev python3-venv
ifeq ($(shell dpkg --print-architecture 2>/dev/null),armhf)
# PyPI has no wheels of these for ARMv6, so the venv uses apt's.
BASE_PACKAGES += python3-av python3-cffi python3-numpy python3-soundfile
VENV_OPTIONS := --system-site-packages
endif
TEST_PACKAGES := libasound2-dev mosquitto openssl portaudio19-dev systemd

# Without bytecode, each of the tests' hundreds of processes would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

# Under `make -j`, two targets may need apt at once.
APT_LOCK := flock Makefile

# $(call need,PACKAGES) installs those that are missing.
define need
	@missing=$$(for package in $(1); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; \
	done); \
	if [ -z "$$missing" ]; then :; \
	elif command -v apt-get >/dev/null; then \
		echo "Installing" $$missing; \
		$(APT_LOCK) $(SUDO) apt-get update -qq && $(APT_LOCK) $(SUDO) env DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends $$missing; \
	else echo "This is not Debian. If a step fails, install your system's" $$missing; fi
endef

.PHONY: help demo run test lint soak test-packages browser check-package test-fresh clean

help:
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: $(VENV)/.base ## Enrol and hear a synthetic voice
	$(BIN)/barkpad demo

run: $(VENV)/.microphone ## Listen to this computer's microphone, with the panel in the terminal
	$(BIN)/barkpad run

test: $(VENV)/.test ## Run the tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --dist worksteal

soak: $(VENV)/.test ## Run the long tests
	$(BIN)/pytest -m soak --timeout 0

lint: $(VENV)/.test ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-packages:
	$(call need,$(BASE_PACKAGES) $(TEST_PACKAGES))

# With this installed, `make test` also opens the HTML report in a browser.
browser:
	$(call need,chromium)

check-package: $(VENV)/.test ## Build a wheel with no compiler warning, and run its demo with no extras
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	CFLAGS=-Werror $(BIN)/python -m build --quiet --outdir $$scratch . && \
	$(PYTHON) -m venv $$scratch/venv && cd $$scratch && \
	venv/bin/pip install --quiet --disable-pip-version-check *.whl && venv/bin/barkpad demo

test-fresh: ## Follow the README in a scratch Debian root, as an ordinary user (with sudo)
	tests/system/fresh.sh

clean: ## Remove .venv and all that was built
	rm -rf $(VENV) build dist firmware_py/*.egg-info .*_cache .hypothesis
	find firmware_py -name '*.so' -delete

$(BIN)/pip:
	$(call need,$(BASE_PACKAGES))
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)

# The install is editable, so only a change to the C or the packaging calls for another.
SOURCES := pyproject.toml setup.py native/cflags native/binding.py \
	$(wildcard native/*.[ch] native/*/*.[ch])
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check

$(VENV)/.base: $(SOURCES) | $(BIN)/pip
	$(PIP_INSTALL) --editable .
	@touch $@

$(VENV)/.microphone: $(SOURCES) | $(BIN)/pip
	$(call need,portaudio19-dev)
	$(PIP_INSTALL) --editable ".[microphone]"
	@touch $(VENV)/.base $@

$(VENV)/.test: $(SOURCES) Makefile | $(BIN)/pip
	$(call need,$(TEST_PACKAGES))
	$(PIP_INSTALL) --editable ".[test,lint]"
	$(BIN)/python -m compileall -q firmware_py
	@touch $(VENV)/.base $(VENV)/.microphone $@

-include native/native.mk bench/bench.mk debian/package.mk training/training.mk
