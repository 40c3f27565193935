TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out tests/cuda/%,$(wildcard tests/*/test_*.c tests/*/*/test_*.c)))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
# Asked in the recipe's shell, because `make deps test` installs Check after make has read this file.
CHECK_LIBS = $$(pkg-config --libs check)

$(BUILD)/tests/%.o: EXTRA_FLAGS := -Itests -Isrc -DBUILD_DIR='"$(BUILD)"'
# A test's own code seldom takes as long to run as to optimise.
$(TEST_PROGRAMS:=.o): EXTRA_FLAGS += -Og

# The references' long loops touch nothing of the library's, and sanitizing them took most of a run.
REFERENCES := $(filter %/values.o %/random_array.o $(BUILD)/tests/support/reference_%,$(TEST_SUPPORT))
$(REFERENCES): SANITIZE_$(SANITIZE) :=

FAST_LINKER := $(if $(shell command -v ld.gold),-fuse-ld=gold)

$(TEST_PROGRAMS): %: %.o $(TEST_SUPPORT) $(LIBRARY)
	$(call step,LINK)$(LINK) $(FAST_LINKER) $(filter %.o,$^) $(LIBRARY) $(TEST_LINK_FLAGS) $(CHECK_LIBS) $(LIBS) -o $@

ROWS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/ops/rows/*.c))
$(BUILD)/tests/ops/test_rows $(BUILD)/tests/graph/test_recording $(BUILD)/tests/ndarray/test_allocation: $(ROWS)

$(BUILD)/tests/ops/core/test_own_operator: TEST_LINK_FLAGS := -Wl,--wrap=nde_gradient_rule_of
$(BUILD)/tests/ops/quantized/test_products: TEST_LINK_FLAGS := -Wl,--wrap=nde_suits_level_kernel

# These stand for a program that uses OpenBLAS itself.
$(addprefix $(BUILD)/tests/,cpu/gemm/test_host_blas cpu/test_tight_limits engine/test_config): \
    TEST_LINK_FLAGS := -Wl,--no-as-needed -lopenblas

ALLOCATORS := malloc calloc realloc posix_memalign aligned_alloc mmap
$(BUILD)/tests/ndarray/test_allocation: TEST_LINK_FLAGS := $(ALLOCATORS:%=-Wl,--wrap=%)
$(BUILD)/tests/model/test_running: TEST_LINK_FLAGS := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=mmap
$(BUILD)/tests/model/test_loading: TEST_LINK_FLAGS := -Wl,--wrap=pread

# Tests ask for more memory than there is, and expect an error.
export ASAN_OPTIONS ?= allocator_may_return_null=1
export TSAN_OPTIONS ?= allocator_may_return_null=1:halt_on_error=1:atexit_sleep_ms=0

# These compare arithmetic or text on small arrays, so threads have no part in them that other programs do not cover.
WITHOUT_THREADS := cpu/map/test_accuracy cpu/simd/test_isa print/test_format io/npy/test_npy_errors \
    ops/core/test_inference ops/core/test_invoke ops/core/test_promotion ops/create/test_creation \
    ops/elementwise/test_casts ops/elementwise/test_elementwise ops/reduce/test_reductions ops/shape/test_views \
    graph/test_gradients graph/test_recording graph/test_symbols ops/complex/% ops/elementwise/test_broadcasting \
    ops/nn/test_einsum ops/nn/test_images
SKIPPED_thread := $(addprefix $(BUILD)/tests/,$(WITHOUT_THREADS))
TEST_JOBS ?= 2

# Patterns, as in `make test TESTS="ops/index/test_take cpu/%"`.
TESTS ?= %
SKIPPED_TESTS ?=
chosen_tests = $(filter $(addprefix $(BUILD)/tests/,$(TESTS)), \
    $(filter-out $(addprefix $(BUILD)/tests/,$(SKIPPED_TESTS)),$(1)))

.PHONY: test
test: $(call chosen_tests,$(filter-out $(SKIPPED_$(SANITIZE)),$(TEST_PROGRAMS))) | $(EXAMPLES)
	@tools/run_tests.sh $(TEST_JOBS) 1200 $^
