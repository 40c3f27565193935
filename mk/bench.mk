BENCH := $(BUILD)/bench/bench
BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bench/harness/*.c bench/limits/*.c))
BENCH_ARGS ?=
# Name an environment that already has bench/requirements.txt, and it is used as it is.
BENCH_OWN_VENV := $(BUILD)/bench/venv
BENCH_VENV ?= $(BENCH_OWN_VENV)

$(BENCH): $(BENCH_OBJECTS) $(LIBRARY)
	$(call step,LINK)$(LINK) $^ -lopenblas $(LIBS) -o $@

lint-layers: $(BENCH_OBJECTS)

$(BENCH_OWN_VENV)/installed: bench/requirements.txt | $(AFTER_DEPS)
	$(call step,VENV,$(@D))$(PYTHON) -m venv $(@D)
	$(call step,PIP,$<)$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# The same for MXNet's. With BENCH_MXNET_VENV empty, it is left out.
BENCH_OWN_MXNET_VENV := $(BUILD)/bench/mxnet-venv
BENCH_MXNET_VENV ?= $(if $(filter x86_64%,$(MACHINE)),$(BENCH_OWN_MXNET_VENV))

$(BENCH_OWN_MXNET_VENV)/installed: bench/requirements-mxnet.txt | $(AFTER_DEPS)
	$(call step,VENV,$(@D))$(PYTHON) -m venv $(@D)
	$(call step,PIP,$<)$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

BENCH_PYTHON = PYTHONPATH=$(dir $(PYTHON_SITE)) $(BENCH_VENV)/bin/python

.PHONY: bench bench-program bench-package bench-scaling bench-layers bench-generate
bench-program: $(BENCH)

bench-package: $(LIBRARY) $(if $(filter $(BENCH_OWN_VENV),$(BENCH_VENV)),$(BENCH_OWN_VENV)/installed)
	@$(MAKE) --no-print-directory python PYTHON=$(BENCH_VENV)/bin/python

bench-scaling: bench-package
	@$(BENCH_PYTHON) bench/scaling.py

# Named as a goal, it takes BENCH_ARGS. After the main table, which has other options, it takes none.
bench-layers: $(BENCH) bench-package
	@$(BENCH_PYTHON) bench/layers.py --program $(BENCH) $(BENCH_ARGS)

.PHONY: bench-fft
bench-fft: bench-package
	@$(BENCH_PYTHON) bench/fft.py $(BENCH_ARGS)

.PHONY: bench-training
bench-training: bench-package
	@$(BENCH_PYTHON) bench/training.py $(BENCH_ARGS)

.PHONY: bench-linalg
bench-linalg: bench-package
	@$(BENCH_PYTHON) bench/linalg.py $(BENCH_ARGS)

# The exporters pin their own versions, so they have an environment apart. With the models made, NumPy and onnxruntime do.
BENCH_OWN_MODELS_VENV := $(BUILD)/bench/models-venv
BENCH_MODELS_VENV ?= $(BENCH_OWN_MODELS_VENV)
BENCH_MODELS ?= $(BUILD)/bench/models

$(BENCH_OWN_MODELS_VENV)/installed: bench/requirements-models.txt | $(AFTER_DEPS)
	$(call step,VENV,$(@D))$(PYTHON) -m venv $(@D)
	$(call step,PIP,$<)$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

.PHONY: bench-models
bench-models: $(BUILD)/nde $(if $(filter $(BENCH_OWN_MODELS_VENV),$(BENCH_MODELS_VENV)),$(BENCH_OWN_MODELS_VENV)/installed)
	@$(MAKE) --no-print-directory python PYTHON=$(BENCH_MODELS_VENV)/bin/python
	@$(BENCH_MODELS_VENV)/bin/python bench/export_models.py $(BENCH_MODELS) $(BENCH_ARGS) >&2
	@PYTHONPATH=$(dir $(PYTHON_SITE)) $(BENCH_MODELS_VENV)/bin/python bench/models.py $(BENCH_MODELS) --nde $< $(BENCH_ARGS)

# The script's --help says how to name the model and llama.cpp. Without a model, it skips.
GENERATE_BENCH_ARGS ?=
bench-generate: $(BENCH) $(BUILD)/examples/generate $(if $(filter $(BENCH_OWN_VENV),$(BENCH_VENV)),$(BENCH_OWN_VENV)/installed)
	@$(BENCH_VENV)/bin/python -B bench/generate.py --build $(BUILD) $(GENERATE_BENCH_ARGS)

# Each has a make of its own, since timings must not run side by side.
LATER_BENCHES = $(if $(filter --only% --device% --check-only,$(BENCH_ARGS)),,bench-layers bench-fft bench-linalg bench-training bench-distributed bench-scaling bench-files bench-programs bench-generate bench-python)

bench: $(BENCH) bench-package $(if $(filter $(BENCH_OWN_MXNET_VENV),$(BENCH_MXNET_VENV)),$(BENCH_OWN_MXNET_VENV)/installed)
	@$(BENCH_PYTHON) bench/compare.py --program $(BENCH) $(BENCH_MXNET_VENV:%=--mxnet-python %/bin/python) $(BENCH_ARGS)
	@for goal in $(LATER_BENCHES); do $(MAKE) --no-print-directory $$goal BENCH_ARGS= || exit; done
