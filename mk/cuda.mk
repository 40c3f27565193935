# make test-cuda  the CUDA back end without a GPU: the toolkit's headers and compiler, then the stand-in driver
# make gpu-check  the same suite and the benchmark on a real GPU; needs no toolkit headers
# make gpu-bundle that check as one archive, for a machine that cannot build it; needs the toolkit and xz
CUDA_HOME ?= /usr/local/cuda
CUDA_TEST_JOBS ?= 2

programs_of = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))
TOOLKIT_TESTS := $(call programs_of,tests/cuda/test_nvrtc.c tests/cuda/test_instructions.c tests/cuda/test_declarations.c)
DEVICE_TESTS := $(call programs_of,tests/cuda/device/test_*.c)
HOOKED_TESTS := $(call programs_of,tests/cuda/hooked/test_*.c)
CUDA_TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/cuda/support/*.c))
COMPILE_AHEAD := $(BUILD)/tests/cuda/compile_ahead

# The slowest start first, so that none is left to run alone at the end.
SLOW_TESTS := $(addprefix $(BUILD)/tests/,ops/reduce/test_reduction_axes ops/linalg/test_matmul \
    ops/elementwise/test_elementwise ops/core/test_promotion ops/elementwise/test_assign ndarray/test_random_programs)
CUDA_SUITE := $(SLOW_TESTS) $(filter-out $(SLOW_TESTS),$(TEST_PROGRAMS)) $(DEVICE_TESTS)

$(TOOLKIT_TESTS:=.o): EXTRA_FLAGS += -isystem $(CUDA_HOME)/include
$(TOOLKIT_TESTS:=.o) $(DEVICE_TESTS:=.o) $(HOOKED_TESTS:=.o): EXTRA_FLAGS += -Og

$(TOOLKIT_TESTS) $(DEVICE_TESTS) $(HOOKED_TESTS): %: %.o $(CUDA_TEST_SUPPORT) $(TEST_SUPPORT) $(LIBRARY)
	$(call step,LINK)$(LINK) $(FAST_LINKER) $^ $(TEST_LINK_FLAGS) $(CHECK_LIBS) $(LIBS) -o $@

$(BUILD)/tests/cuda/device/test_disk_cache: TEST_LINK_FLAGS := -Wl,--wrap=nde_compile

$(COMPILE_AHEAD): %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

ON_STAND_IN := $(foreach library,DRIVER NVRTC CUBLAS CUFFT CUSOLVER,NDE_CUDA_$(library)=$(abspath $(STANDIN))) NDE_TEST_STAND_IN=1 \
    NDE_TEST_DEVICE=cuda NDE_CACHE_DIR=$(abspath $(BUILD))/stand-in-kernels

TOOLKIT_FILES := $(addprefix $(CUDA_HOME)/,include/cuda.h include/nvrtc.h include/cublas_v2.h lib64/libnvrtc.so \
    lib64/libcublas.so include/cufftXt.h lib64/libcufft.so include/cusolverDn.h lib64/libcusolver.so lib64/stubs/libcuda.so)
MISSING_TOOLKIT_FILES := $(filter-out $(wildcard $(TOOLKIT_FILES)),$(TOOLKIT_FILES))

.PHONY: has-cuda-toolkit test-cuda gpu-check gpu-bundle gpu-check-programs gpu-check-rehearsal
has-cuda-toolkit:
ifneq ($(MISSING_TOOLKIT_FILES),)
	@echo "The CUDA toolkit is needed, though no GPU is. Missing: $(MISSING_TOOLKIT_FILES)"
	@echo "Install cuda-toolkit-13-0 from NVIDIA's repository, or set CUDA_HOME to where the toolkit is."
	@exit 1
endif

$(TOOLKIT_TESTS:=.o) $(STANDIN_OBJECTS) $(STANDIN_TEST_OBJECTS): | has-cuda-toolkit

# The oldest NVRTC that we allow, and the disassembler, which the toolkit may lack.
CUDA_WHEELS := $(BUILD)/tests/cuda/wheels
$(CUDA_WHEELS)/installed: tests/cuda/requirements.txt | $(AFTER_DEPS)
	$(call step,VENV,$(@D))$(PYTHON) -m venv $(@D)
	$(call step,PIP,$<)$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@ln -sfr $(@D)/lib/python*/site-packages/nvidia/*/bin/nvdisasm $(@D)/bin/nvdisasm
	@touch $@

# One process for each program, as on a GPU, where a context for each test would take too long.
RUN_ON_STAND_IN = $(ON_STAND_IN) CK_FORK=no tools/run_tests.sh $(CUDA_TEST_JOBS) 1800
test-cuda: has-cuda-toolkit $(STANDIN_TEST) $(TOOLKIT_TESTS) $(HOOKED_TESTS) gpu-check-programs $(CUDA_WHEELS)/installed
	@$(STANDIN_TEST)
	@PATH="$(abspath $(CUDA_WHEELS))/bin:$$PATH" CUDA_HOME=$(CUDA_HOME) $(RUN_ON_STAND_IN) $(TOOLKIT_TESTS) $(CUDA_SUITE) $(HOOKED_TESTS)
	@$(ON_STAND_IN) $(BENCH) --device cuda --check-only

GPU_CHECK_PROGRAMS = $(CUDA_SUITE) $(EXAMPLES) $(BENCH) $(BUILD)/nde
gpu-check-programs: $(GPU_CHECK_PROGRAMS)

GPU_CHECK = PYTHON='$(PYTHON)' tools/gpu_check.sh $(BUILD)
gpu-check:
	@$(MAKE) --silent --no-print-directory gpu-check-programs
	@$(GPU_CHECK) $(CUDA_SUITE)

gpu-check-rehearsal: $(STANDIN) gpu-check-programs
	@$(ON_STAND_IN) $(GPU_CHECK) $(filter %/test_take %/test_handover %/test_exhaustion,$(CUDA_SUITE))

# The suite's run on the stand-in shows which kernels it needs.
GPU_BUNDLE := $(BUILD)/gpu-bundle
gpu-bundle: has-cuda-toolkit $(STANDIN) $(COMPILE_AHEAD) gpu-check-programs
	@rm -rf $(GPU_BUNDLE)/sources && mkdir -p $(GPU_BUNDLE)/sources
	@export NDE_STANDIN_SOURCES=$(abspath $(GPU_BUNDLE))/sources; \
	    { $(RUN_ON_STAND_IN) $(CUDA_SUITE) && $(ON_STAND_IN) $(BENCH) --device cuda --check-only; } \
	    > $(GPU_BUNDLE)/stand-in.log || { cat $(GPU_BUNDLE)/stand-in.log; exit 1; }
	@tools/gpu_bundle.sh $(BUILD) $(GPU_CHECK_PROGRAMS)
