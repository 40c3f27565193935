# make        the static and shared libraries, the nde command and the examples
# make deps   the system packages (Debian or Ubuntu)
# make run    k-means on the digits, and an ONNX network that classifies them
# make test   the tests; SANITIZE=address or SANITIZE=thread builds them apart
# make python the Python package, and make test-python its tests; see mk/python.mk
# make lint   formatting, linters, type checks and layering
# make bench  the comparison with NumPy and PyTorch
# make fuzz   the file parsers under libFuzzer; see mk/fuzz.mk
# make install, make dist: see mk/install.mk and docs/install.md
# make test-cuda and make gpu-check are described in mk/cuda.mk
# The other files of mk/ begin with their own targets.
# All cores are used, unless you pass -j. V=1 shows the commands.

SANITIZE ?=
BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
CFLAGS ?= -O2 -g
PYTHON ?= python3

# $(call step,LABEL[,SUBJECT]) goes before a command, and prints a short line in its place.
SHOWS_STEPS := $(if $(filter 1,$(V))$(findstring s,$(firstword -$(MAKEFLAGS))),,yes)
step = $(if $(SHOWS_STEPS),@printf '  %-7s %s\n' '$(1)' '$(or $(2),$@)';)

# These remove or rewrite what another goal reads, or take timings, so beside another goal they keep their order.
ORDERED_GOALS := clean uninstall docs baselines bench% gpu-check
KEEPS_ORDER := $(and $(filter $(ORDERED_GOALS),$(MAKECMDGOALS)),$(word 2,$(filter-out deps,$(MAKECMDGOALS))))
# A -j on the command line overrides this one, and a sub-make shares its parent's jobs.
ifeq ($(MAKELEVEL)$(KEEPS_ORDER)$(filter -j% --jobs% j%,$(MAKEFLAGS) $(shell echo "$$MAKEFLAGS")),0)
MAKEFLAGS += -j$(shell nproc)
endif

SANITIZE_address := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_thread := -fsanitize=thread
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
# Results must not depend on whether the compiler fuses a multiply with an add.
LANGUAGE := -std=c11 -D_GNU_SOURCE -ffp-contract=off -Iinclude
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE_$(SANITIZE)) -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE_$(SANITIZE)) $(LDFLAGS)
FILE_LIBS := -lzip -ljansson -lprotobuf-nanopb
LIBS := $(FILE_LIBS) -lm -lpthread -ldl

LIBRARY := $(BUILD)/libndengine.a
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
# An archive, so that each example takes only the parts, and needs only the libraries, that it uses.
EXAMPLE_PARTS := $(BUILD)/examples/libparts.a
EXAMPLE_PART_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard examples/parts/*.c))

.PHONY: all deps run clean
.SECONDARY:
all: $(LIBRARY) $(EXAMPLES)

include mk/deps.mk mk/library.mk
-include mk/shared.mk
-include mk/tests.mk mk/lint.mk mk/bench.mk mk/standin.mk mk/cuda.mk mk/docs.mk
-include mk/files.mk mk/fuzz.mk
-include mk/python.mk
-include mk/install.mk mk/compatibility.mk mk/portable.mk mk/coverage.mk
-include mk/unload.mk
-include mk/programs.mk
-include mk/soak.mk
-include mk/distributed.mk

$(BUILD)/%.o: %.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call step,CC,$<)$(COMPILE) $(EXTRA_FLAGS) -c $< -o $@

$(EXAMPLE_PARTS): $(EXAMPLE_PART_OBJECTS)
	@rm -f $@
	$(call step,AR)$(AR) qcs $@ $^

$(EXAMPLES): %: %.o $(EXAMPLE_PARTS) $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

$(BUILD)/examples/word2vec: LIBS += -lunistring
$(BUILD)/examples/generate: LIBS += -lpcre2-8 -lunistring
$(BUILD)/examples/classify: LIBS += -lunistring -ljpeg -lexif
$(BUILD)/examples/finetune: LIBS += -ljpeg -lexif
$(BUILD)/tests/examples/test_classify $(BUILD)/tests/examples/test_finetune: LIBS += -ljpeg
$(BUILD)/examples/mlp $(BUILD)/tests/examples/test_mlp: LIBS += -lz

lint-layers: $(EXAMPLE_PART_OBJECTS)

run: $(BUILD)/examples/kmeans $(BUILD)/examples/digits
	$(BUILD)/examples/kmeans examples/data/digits.npy 10
	$(BUILD)/examples/digits examples/data/digits.onnx examples/data/digits.npy examples/data/digit_labels.npy

clean:
	rm -rf build

-include $(shell find $(BUILD) \( -name env -o -name sysroot \) -prune -o -name '*.d' -print 2>/dev/null)
