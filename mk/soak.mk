# make soak        eight threads on shared arrays for SOAK_SECONDS, with failures mixed in
# make fuzz-calls  FUZZ_CALLS random calls from FUZZ_SEED, under AddressSanitizer
# `make test` runs a short form of each. See docs/testing.md.
SOAK_SECONDS ?= 600
FUZZ_CALLS ?= 10000000
FUZZ_SEED ?= $(shell date +%s)

ROBUSTNESS := $(BUILD)/tests/robustness
ROBUSTNESS_TESTS := $(filter $(ROBUSTNESS)/%,$(TEST_PROGRAMS))
robustness_objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/robustness/$(1)*.c))

FAILING_CALLS := mmap munmap pthread_create open openat close fsync pread pwrite fstat fstatat fchmod fchown readlinkat \
    renameat linkat fopen fclose json_loadb nde_apply_to nde_array_new nde_array_view nde_int nde_float nde_bool
$(ROBUSTNESS_TESTS): $(ROBUSTNESS)/faults.o
$(ROBUSTNESS_TESTS): TEST_LINK_FLAGS := $(FAILING_CALLS:%=-Wl,--wrap=%)
$(ROBUSTNESS)/faults.o: SANITIZE_$(SANITIZE) :=
$(call robustness_objects,workload) $(call robustness_objects,fuzz): EXTRA_FLAGS += -O0

$(ROBUSTNESS)/test_sweeps: $(call robustness_objects,workload) $(BUILD)/tests/cuda/support/hooks.o
$(ROBUSTNESS)/test_soak: $(call robustness_objects,workload)
$(ROBUSTNESS)/test_call_sequences: $(call robustness_objects,fuzz)

.PHONY: soak fuzz-calls
soak: $(ROBUSTNESS)/test_soak
	NDE_TEST_SECONDS=$(SOAK_SECONDS) $<

ifeq ($(SANITIZE),)
fuzz-calls:
	@$(MAKE) --no-print-directory $@ SANITIZE=address
else
fuzz-calls: $(ROBUSTNESS)/test_call_sequences
	NDE_TEST_SEED=$(FUZZ_SEED) NDE_TEST_CALLS=$(FUZZ_CALLS) $<
endif
