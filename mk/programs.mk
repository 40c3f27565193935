# make bench-programs  times the examples' inner loops beside their peers; see docs/examples.md
PROGRAM_BENCH := $(BUILD)/bench/programs/timed
PROGRAM_BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bench/programs/*.c))
PROGRAM_BENCH_ARGS ?=

$(PROGRAM_BENCH_OBJECTS): EXTRA_FLAGS := -Iexamples

$(PROGRAM_BENCH): $(PROGRAM_BENCH_OBJECTS) $(BUILD)/bench/harness/support.o $(BUILD)/bench/harness/timing.o \
    $(EXAMPLE_PARTS) $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

lint-layers: $(PROGRAM_BENCH_OBJECTS)

.PHONY: bench-programs
bench-programs: $(PROGRAM_BENCH) $(if $(filter $(BENCH_OWN_VENV),$(BENCH_VENV)),$(BENCH_OWN_VENV)/installed)
	@PYTHONPATH=bench $(BENCH_VENV)/bin/python -B bench/programs/compare_programs.py --program $(PROGRAM_BENCH) $(PROGRAM_BENCH_ARGS)
