BENCH := $(BUILD)/bench/bench
BENCH_ARGS ?=
# Name an environment that already has bench/requirements.txt, and it is used as it is.
BENCH_OWN_VENV := $(BUILD)/bench/venv
BENCH_VENV ?= $(BENCH_OWN_VENV)

$(BENCH): $(patsubst %.c,$(BUILD)/%.o,$(wildcard bench/*.c)) $(LIBRARY)
	$(LINK) $^ $(LIBS) -o $@

$(BENCH_OWN_VENV)/installed: bench/requirements.txt | $(AFTER_DEPS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

.PHONY: bench bench-program
bench-program: $(BENCH)

bench: $(BENCH) $(if $(filter $(BENCH_OWN_VENV),$(BENCH_VENV)),$(BENCH_OWN_VENV)/installed)
	@$(BENCH_VENV)/bin/python bench/compare.py --program $(BENCH) $(BENCH_ARGS)
	@$(if $(filter --only% --device% --check-only,$(BENCH_ARGS)),,$(MAKE) --no-print-directory bench-files bench-python)
