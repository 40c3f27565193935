# make test-cuda  the CUDA back end without a GPU: the toolkit's headers and compiler, then the stand-in driver
# make gpu-check  the same suite and the benchmark on a real GPU; needs no toolkit headers
CUDA_HOME ?= /usr/local/cuda
CUDA_TEST_JOBS ?= 2

programs_of = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))
TOOLKIT_TESTS := $(call programs_of,tests/cuda/test_nvrtc.c tests/cuda/test_declarations.c)
DEVICE_TESTS := $(call programs_of,tests/cuda/device/test_*.c)
HOOKED_TESTS := $(call programs_of,tests/cuda/hooked/test_*.c)
CUDA_TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/cuda/support/*.c))
DESCRIBE_GPUS := $(BUILD)/tests/cuda/describe_gpus

# The slowest start first, so that none is left to run alone at the end.
SLOW_TESTS := $(addprefix $(BUILD)/tests/,ops/test_reduction_axes ops/test_matmul ops/test_elementwise \
    ops/test_promotion ops/test_assign ndarray/test_random_programs)
CUDA_SUITE := $(SLOW_TESTS) $(filter-out $(SLOW_TESTS),$(TEST_PROGRAMS)) $(DEVICE_TESTS)

$(TOOLKIT_TESTS:=.o): EXTRA_FLAGS += -isystem $(CUDA_HOME)/include
$(TOOLKIT_TESTS:=.o) $(DEVICE_TESTS:=.o) $(HOOKED_TESTS:=.o): EXTRA_FLAGS += -Og

$(TOOLKIT_TESTS) $(DEVICE_TESTS) $(HOOKED_TESTS): %: %.o $(CUDA_TEST_SUPPORT) $(TEST_SUPPORT) $(LIBRARY)
	$(LINK) $(FAST_LINKER) $^ $(CHECK_LIBS) $(LIBS) -o $@

$(DESCRIBE_GPUS): %: %.o $(LIBRARY)
	$(LINK) $^ $(LIBS) -o $@

ON_STAND_IN := $(foreach library,DRIVER NVRTC CUBLAS,NDE_CUDA_$(library)=$(abspath $(STANDIN))) NDE_TEST_STAND_IN=1 \
    NDE_TEST_DEVICE=cuda NDE_CACHE_DIR=$(abspath $(BUILD))/stand-in-kernels

TOOLKIT_FILES := $(addprefix $(CUDA_HOME)/,include/cuda.h include/nvrtc.h include/cublas_v2.h lib64/libnvrtc.so \
    lib64/libcublas.so lib64/stubs/libcuda.so)
MISSING_TOOLKIT_FILES := $(filter-out $(wildcard $(TOOLKIT_FILES)),$(TOOLKIT_FILES))

.PHONY: has-cuda-toolkit test-cuda gpu-check gpu-check-programs gpu-check-rehearsal
has-cuda-toolkit:
ifneq ($(MISSING_TOOLKIT_FILES),)
	@echo "The CUDA toolkit is needed, though no GPU is. Missing: $(MISSING_TOOLKIT_FILES)"
	@echo "Install cuda-toolkit-13-0 from NVIDIA's repository, or set CUDA_HOME to where the toolkit is."
	@exit 1
endif

$(TOOLKIT_TESTS:=.o) $(STANDIN_OBJECTS) $(STANDIN_TEST_OBJECTS): | has-cuda-toolkit

# One process for each program, as on a GPU, where a context for each test would take too long.
test-cuda: has-cuda-toolkit $(STANDIN_TEST) $(TOOLKIT_TESTS) $(CUDA_SUITE) $(HOOKED_TESTS) $(EXAMPLES) $(BENCH)
	@$(STANDIN_TEST)
	@$(ON_STAND_IN) CUDA_HOME=$(CUDA_HOME) CK_FORK=no \
	    tools/run_tests.sh $(CUDA_TEST_JOBS) 1200 $(TOOLKIT_TESTS) $(CUDA_SUITE) $(HOOKED_TESTS)
	@$(ON_STAND_IN) $(BENCH) --device cuda --check-only

gpu-check-programs: $(DESCRIBE_GPUS) $(CUDA_SUITE) $(EXAMPLES) $(BENCH)

# The script builds them itself, on all cores, so that a failure to build is in the report too.
GPU_CHECK = MAKE='$(MAKE)' PYTHON='$(PYTHON)' tools/gpu_check.sh $(BUILD)
gpu-check:
	@$(GPU_CHECK) $(CUDA_SUITE)

gpu-check-rehearsal: $(STANDIN)
	@$(ON_STAND_IN) $(GPU_CHECK) $(BUILD)/tests/ops/test_take $(filter %/test_exhaustion %/test_two_gpus,$(CUDA_SUITE))
