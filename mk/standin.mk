# The stand-in for the CUDA driver, NVRTC and cuBLAS, and its own tests. It needs the toolkit's headers, and g++ to run.
CUDA_HOME ?= /usr/local/cuda

STANDIN := $(BUILD)/tests/cuda/libstandin.so
STANDIN_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/cuda/standin/*.c))
STANDIN_TEST := $(BUILD)/tests/cuda/test_standin
STANDIN_TEST_OBJECTS := $(STANDIN_TEST).o $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/cuda/standin/selftest/*.c))

# Never sanitized, because it switches stacks. Sanitized programs can load it.
$(STANDIN_OBJECTS): SANITIZE_$(SANITIZE) :=
$(STANDIN_OBJECTS): EXTRA_FLAGS := -isystem $(CUDA_HOME)/include -fPIC -fvisibility=hidden
$(STANDIN_TEST_OBJECTS): EXTRA_FLAGS := -isystem $(CUDA_HOME)/include -Itests
$(BUILD)/tests/cuda/standin/cublas.o: EXTRA_FLAGS += -O3
$(BUILD)/tests/cuda/standin/toolchain.o: tests/cuda/standin/prelude.hpp

# Kernels find it by its soname, and libm through it. It cannot be unloaded, because it handles signals.
$(STANDIN): $(STANDIN_OBJECTS)
	$(call step,LINK)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete,-z,now,-z,defs,-Bsymbolic-functions $^ \
	    -Wl,--no-as-needed -lm -lpthread -ldl -o $@

$(STANDIN_TEST): $(STANDIN_TEST_OBJECTS) $(STANDIN)
	$(call step,LINK)$(LINK) $^ -Wl,-rpath,'$$ORIGIN' $(CHECK_LIBS) -lm -lpthread -o $@

.PHONY: test-standin
test-standin: $(STANDIN_TEST)
	@$<
