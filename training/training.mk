# Training needs PyTorch, so it has an environment of its own. Included by the Makefile.

TRAINING := build/training
TRAINING_PYTHON := $(TRAINING)/bin/python
WORK ?= $(TRAINING)/work
MINUTES ?= 20
VERIFIERS := firmware_py/barkpad/recognition/verifier.npy
WEIGHTS := firmware_py/barkpad/speech/weights.npy
DEBIAN_CORPORA := fillets-ng-data gcin-voice klettres-data ktuberling-data tuxpaint-stamps-default

.PHONY: train features check-training

train: features ## Train the recogniser for MINUTES on the corpora in DATA=directory
	$(TRAINING_PYTHON) -m training.train $(WORK)/features $(WORK)/checkpoint.pt $(WEIGHTS) \
		--minutes $(MINUTES) $(TRAIN_OPTIONS)
	$(TRAINING_PYTHON) -m training.export $(WORK)/checkpoint.pt $(WEIGHTS)
	$(TRAINING_PYTHON) -m training.make_english_templates $(WORK)/features
	OMP_NUM_THREADS=1 $(TRAINING_PYTHON) -m training.verifier $(WORK)/features $(VERIFIERS)

features: $(DEBIAN_CORPORA:%=$(DATA)/debian/%) | $(TRAINING)/.ready
	$(call need,espeak-ng flite $(if $(shell command -v npm),,npm))
	OMP_NUM_THREADS=1 $(TRAINING_PYTHON) -m training.data $(DATA) $(WORK)/features

check-training: $(TRAINING)/.ready $(VENV)/.test ## Check the training code's types, and train for a few steps
	$(BIN)/mypy --python-executable $(TRAINING_PYTHON) --cache-dir $(TRAINING)/mypy training
	OMP_NUM_THREADS=1 $(TRAINING_PYTHON) -m pytest -q tests/training

$(DATA)/debian/%:
	$(if $(DATA),,$(error Name the corpora's directory with DATA=; docs/training.md lists them))
	mkdir -p $(@D) && cd $(@D) && apt-get download -qq $* && dpkg -x $*_*.deb $*

# It uses the package that is installed in .venv, in place.
$(TRAINING)/.ready: training/requirements.txt | $(VENV)/.test
	$(PYTHON) -m venv $(TRAINING)
	$(BIN)/python -c 'import site; print("import site; site.addsitedir(%r)" % site.getsitepackages()[0])' \
		> $$($(TRAINING_PYTHON) -c 'import site; print(site.getsitepackages()[0])')/barkpad-venv.pth
	$(TRAINING)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
