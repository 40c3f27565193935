# The nde command, and the tests and benchmark of the file formats.
CLI := $(BUILD)/nde
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard cli/*.c))

all: $(CLI)

$(CLI): $(CLI_OBJECTS) $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

# It calls nde_load_npy, so this shows that such a program needs neither library.
$(BUILD)/examples/kmeans: LIBS := $(filter-out $(FILE_LIBS),$(LIBS))

lint-layers: $(CLI_OBJECTS)

$(BUILD)/tests/io/test_cli $(BUILD)/tests/io/test_cli_models: | $(CLI)
FAULTY_CALLS := malloc realloc mmap pread pwrite fsync openat renameat
$(BUILD)/tests/io/test_file_faults: TEST_LINK_FLAGS := $(FAULTY_CALLS:%=-Wl,--wrap=%)

FILE_BENCH := $(BUILD)/bench/files/timed
FILE_BENCH_ARGS ?=

$(FILE_BENCH): %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

lint-layers: $(FILE_BENCH).o

.PHONY: bench-files
bench-files: $(FILE_BENCH) $(CLI) $(if $(filter $(BENCH_OWN_VENV),$(BENCH_VENV)),$(BENCH_OWN_VENV)/installed)
	@$(BENCH_VENV)/bin/python -B bench/files/table.py --build $(BUILD) $(FILE_BENCH_ARGS)
