# make fuzz        each file parser for FUZZ_SECONDS, keeping what it learns; make fuzz-npy and so on run one
# make fuzz-brief  a fixed number of runs from a fixed seed
# For thousands more seeds: python tests/python/model/onnx_cases.py --seeds build/fuzz/corpus/onnx
# Both need clang and its runtimes: make deps EXTRA_PACKAGES="clang libclang-rt-dev"
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_BRIEF_RUNS ?= 50000

FUZZ := $(BUILD)/fuzz
FUZZ_FORMATS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Only the files' own code is instrumented, and the cache, which marks where each buffer ends. The rest is the library.
FUZZ_SOURCES := $(wildcard src/io/*.c src/io/*/*.c) src/ndarray/context/cache.c tests/fuzz/exercise.c
$(FUZZ)/src/ndarray/context/cache.o: FUZZ_FLAGS += -D__SANITIZE_ADDRESS__

# A model's file also chooses the calls that are made, so its target instruments the nodes and the passes too.
MODEL_FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/%.o,$(wildcard src/model/*.c src/model/*/*.c))
ONNX_FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/%.o,$(wildcard src/io/onnx/*.c))
$(ONNX_FUZZ_OBJECTS): FUZZ_FLAGS += $(GENERATED_FLAGS)
$(ONNX_FUZZ_OBJECTS): $(GENERATED)/onnx.pb.h
$(FUZZ)/onnx $(FUZZ)/mxnet: $(MODEL_FUZZ_OBJECTS)

$(FUZZ)/%.o: %.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call step,CC,$< (fuzz))$(FUZZ_CC) $(LANGUAGE) -Isrc $(WARNINGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZ_FORMATS:%=$(FUZZ)/%): $(FUZZ)/%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZ_SOURCES:%.c=$(FUZZ)/%.o) $(LIBRARY)
	$(call step,LINK)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $(filter %.o,$^) $(LIBRARY) $(LIBS) -o $@

$(FUZZ)/seeds: tests/fuzz/write_seeds.py tests/fuzz/onnx_seeds.py
	@rm -rf $@
	$(call step,GEN)$(PYTHON) -B $< $@

# An input that fails is kept as $(FUZZ)/FORMAT-crash-..., and its target takes that as an argument.
RUN_FUZZER = OPENBLAS_NUM_THREADS=1 $< -max_len=2048 -timeout=20 -malloc_limit_mb=64 -artifact_prefix=$<- $(FUZZ_LIMITS)
fuzz-onnx fuzz-brief-onnx: FUZZ_LIMITS := -max_len=8192 -malloc_limit_mb=600

.PHONY: fuzz fuzz-brief $(FUZZ_FORMATS:%=fuzz-%) $(FUZZ_FORMATS:%=fuzz-brief-%)
fuzz: $(FUZZ_FORMATS:%=fuzz-%)
fuzz-brief: $(FUZZ_FORMATS:%=fuzz-brief-%)

$(FUZZ_FORMATS:%=fuzz-%): fuzz-%: $(FUZZ)/% $(FUZZ)/seeds
	@mkdir -p $(FUZZ)/corpus/$*
	$(RUN_FUZZER) -max_total_time=$(FUZZ_SECONDS) $(FUZZ)/corpus/$* $(FUZZ)/seeds/$*

$(FUZZ_FORMATS:%=fuzz-brief-%): fuzz-brief-%: $(FUZZ)/% $(FUZZ)/seeds
	@rm -rf $<-brief && mkdir $<-brief
	@$(RUN_FUZZER) -seed=1 -runs=$(FUZZ_BRIEF_RUNS) $<-brief $(FUZZ)/seeds/$* 2>$<.log || { tail -n 80 $<.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $<.log)"
