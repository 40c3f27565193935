# Each src/cpu/*/*_loops.c is compiled once for each instruction set; the engine picks one at run time.
# Before `make deps` there may be no compiler to ask.
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null || uname -m)
IS_GCC := $(shell $(CC) -v 2>&1 | grep '^gcc version')
ISAS := baseline $(if $(filter x86_64%,$(MACHINE)),avx2)
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
# Neither -fno- flag changes a value: they let loops with sqrt or a choice be vectorised.
LOOP_FLAGS := $(if $(SANITIZE),-O1,-O3) -g1 -fno-math-errno -fno-trapping-math -falign-loops=32
# Where there is a better set, the baseline is seldom run, and its size matters more than its speed.
SMALL_LOOP_FLAGS := -O2 -ftree-vectorize -falign-loops=1 -falign-functions=1 -fno-asynchronous-unwind-tables \
    $(if $(IS_GCC),-falign-jumps=1)
ISA_FLAGS_baseline := $(if $(SANITIZE),,$(if $(word 2,$(ISAS)),$(SMALL_LOOP_FLAGS)))

ISA_SOURCES := $(wildcard src/cpu/*/*_loops.c)
SOURCES := $(filter-out $(ISA_SOURCES),$(wildcard src/*/*.c src/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(foreach isa,$(ISAS),$(ISA_SOURCES:%.c=$(BUILD)/%.$(isa).o))

LIBRARY_FLAGS := -Isrc -fPIC -fno-semantic-interposition
$(BUILD)/src/%.o: EXTRA_FLAGS := $(LIBRARY_FLAGS)

# What the library carries inside it. The compiler does not report what the assembler embeds.
EMBEDDED := $(BUILD)/embedded
EMBEDDED_FLAGS := -DNDE_EMBEDDED='"$(EMBEDDED)"'
$(BUILD)/src/cuda/%.o: EXTRA_FLAGS := $(LIBRARY_FLAGS) $(EMBEDDED_FLAGS)
$(BUILD)/src/cuda/jit/headers.o: $(patsubst src/%,$(EMBEDDED)/%,$(wildcard src/backend/*.h src/cuda/jit/*.cuh) src/cuda/jit/geometry.h)
KERNEL_TEXTS := $(wildcard src/cuda/kernels/*.cuh)
$(filter $(KERNEL_TEXTS:%.cuh=$(BUILD)/%.o),$(OBJECTS)): $(BUILD)/src/%.o: $(EMBEDDED)/%.cuh
$(KERNEL_TEXTS:src/%=$(EMBEDDED)/%): $(KERNEL_TEXTS) src/backend/primitives/update_rule.h
$(EMBEDDED)/cuda/kernels/tiny_matrices.cuh: $(wildcard src/backend/primitives/tiny_*.h) src/backend/primitives/matrix_task.h
$(BUILD)/src/cuda/jit/helpers.o: $(EMBEDDED)/nde-nvrtc

# Small, and without the flags of a sanitizer or a static link, under which it could not load NVRTC.
$(EMBEDDED)/nde-nvrtc: src/cuda/jit/helper/main.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call step,CC,$<)$(CC) $(LANGUAGE) -Isrc $(WARNINGS) $(CPPFLAGS) -Os -s -MMD -MP -fno-asynchronous-unwind-tables \
	    -Wl,-z,noseparate-code,-z,norelro $< -ldl -o $@

# Comments and indentation are a third of the kernels' text. A family carries the others' files that it includes.
$(EMBEDDED)/%: src/%
	@mkdir -p $(@D)
	@sed -E 's@^#include "((cuda/kernels|backend/primitives)/.*)"@cat src/\1@e' $< | \
	    sed -zE 's@/\*([^*]|\*+[^*/])*\*+/@@g; s/ +/ /g; s/\n[ \n]*/\n/g' > $@

$(addprefix $(BUILD)/src/cpu/linalg/,tiny.o batch.o): EXTRA_FLAGS += $(LOOP_FLAGS)

# Vector loads of elements that were just stored one by one stall, which halves the speed of tiny matrices.
$(BUILD)/src/cpu/linalg/tiny.o: EXTRA_FLAGS += -fno-tree-vectorize

# Only matmul may fuse a multiply with an add.
$(ISAS:%=$(BUILD)/src/cpu/gemm/product_loops.%.o): LOOP_FLAGS += -ffp-contract=fast

$(BUILD)/src/cpu/gemm/wide_tiles.o: EXTRA_FLAGS += $(if $(word 2,$(ISAS)),$(LOOP_FLAGS) -mavx512f -mfma -ffp-contract=fast)
$(BUILD)/src/cpu/quantized/wide_products.o: EXTRA_FLAGS += $(if $(word 2,$(ISAS)),$(LOOP_FLAGS) -mavx512f -mavx512vnni)

# gcc would vectorise each fold's tail again, with narrower vectors, which makes the file a quarter larger.
$(ISAS:%=$(BUILD)/src/cpu/reduce/fold_loops.%.o): LOOP_FLAGS += $(if $(IS_GCC),--param=vect-epilogues-nomask=0)

# nanopb's generator writes the ONNX importer's message descriptors, from the schema in libonnx-dev.
ONNX_SCHEMA ?= /usr/include/onnx/onnx.proto
GENERATED := $(BUILD)/src/io/onnx
GENERATED_FLAGS := -isystem $(GENERATED)
OBJECTS += $(GENERATED)/onnx.pb.o

$(GENERATED)/%.pb.c $(GENERATED)/%.pb.h: src/io/onnx/%.options src/io/onnx/schema.sed | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@sed -zE -f src/io/onnx/schema.sed $(ONNX_SCHEMA) > $(@D)/onnx.proto
	$(call step,GEN)protoc --proto_path=$(@D) --nanopb_opt=-f$< --nanopb_out=$(@D) onnx.proto

$(GENERATED)/onnx.pb.o: $(GENERATED)/onnx.pb.c
	$(call step,CC,$<)$(COMPILE) $(EXTRA_FLAGS) -c $< -o $@

$(GENERATED)/%.o: EXTRA_FLAGS := $(LIBRARY_FLAGS) $(GENERATED_FLAGS)
$(filter $(GENERATED)/%,$(OBJECTS)): $(GENERATED)/onnx.pb.h

define isa_rule
$$(BUILD)/%.$(1).o: %.c | $$(AFTER_DEPS)
	@mkdir -p $$(@D)
	$$(call step,CC,$$< ($(1)))$$(COMPILE) $$(LIBRARY_FLAGS) $$(LOOP_FLAGS) $$(ISA_FLAGS_$(1)) -DNDE_ISA=$(1) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rule,$(isa))))

# Appended, not replaced: objects from different folders may share a name.
$(LIBRARY): $(OBJECTS)
	@rm -f $@
	$(call step,AR)$(AR) qcs $@ $^
