# The peers are large and pin numpy, so they get an environment of their own.

PEERS := build/peers

.PHONY: bench bench-docs accuracy-docs

bench: $(PEERS)/.ready ## Time barkpad beside its peers; SECTIONS="dtw_bank word" picks some
	$(call need,$(ARM_PACKAGES))
	$(PEERS)/bin/python -m bench $(SECTIONS)

bench-docs: ## The same, and put the figures in docs/performance.md
	$(MAKE) bench SECTIONS="--write $(SECTIONS)"

accuracy-docs: $(VENV)/.base ## Write the docs' accuracy tables from CORPUS=directory; TABLES=classic picks some
	$(if $(CORPUS),,$(error Name the corpus directory with CORPUS=; docs/recognition.md describes it))
	$(BIN)/python -m bench.accuracy $(CORPUS) $(TABLES)

$(PEERS)/.ready: bench/requirements.txt $(SOURCES)
	$(call need,$(BASE_PACKAGES) espeak-ng libasound2-dev portaudio19-dev)
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check --requirement $< \
		--editable ".[microphone]"
	@touch $@
