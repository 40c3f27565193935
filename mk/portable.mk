# make test-clang    the tests, built with clang
# make test-aarch64  the tests, cross-compiled and run under qemu-user; on an ARM machine, plain `make test` does that
# Each builds in a folder of its own. TESTS="ops/index/test_take cpu/%" picks programs, here as for `make test`.
# make lint-portable is what CI can afford of both: clang's warnings for the library, and for ARM's side of its #ifs.
.PHONY: lint-portable test-clang test-aarch64 has-neon-loops

test-clang:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/clang CC=clang all test

# make deps EXTRA_PACKAGES="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
ARM_TOOLS := aarch64-linux-gnu-
ARM_SYSROOT ?= $(abspath $(BUILD))/sysroot
ARM_EMULATOR := qemu-aarch64 -cpu cortex-a72 -L $(ARM_SYSROOT)
# The first two start other ARM programs, which qemu-user cannot. It aborts when a forked child starts threads.
NOT_EMULATED := examples/% io/test_cli% engine/test_fork
# These fork beside other threads or inspect them in /proc, where the emulator's own threads would show.
NOT_EMULATED += engine/test_ending engine/test_manners

$(ARM_SYSROOT)/unpacked:
	tools/make_sysroot.sh $(@D) arm64 libc6-dev libopenblas-pthread-dev libdlpack-dev libjansson-dev libzip-dev check \
	    libpcre2-dev libunistring-dev zlib1g-dev libnanopb-dev libjpeg-dev libexif-dev
	@touch $@

# One process for each program, since qemu translates the code again in every process.
test-aarch64: $(ARM_SYSROOT)/unpacked
	@PKG_CONFIG_SYSROOT_DIR=$(ARM_SYSROOT) PKG_CONFIG_LIBDIR=$(ARM_SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
	    CK_FORK=no TEST_EMULATOR='$(ARM_EMULATOR)' $(MAKE) --no-print-directory BUILD=$(BUILD)/aarch64 \
	    AR=$(ARM_TOOLS)ar CC='$(ARM_TOOLS)gcc --sysroot=$(ARM_SYSROOT)' CPPFLAGS=-DSLOW_BUILD FAST_LINKER= \
	    SKIPPED_TESTS='$(NOT_EMULATED)' all has-neon-loops test
	$(ARM_EMULATOR) $(BUILD)/aarch64/examples/kmeans examples/data/digits.npy 10 | grep -x 'inertia 1167859.4'

has-neon-loops: $(LIBRARY)
	@OBJDUMP=$(ARM_TOOLS)objdump tests/install/check_neon.sh $(BUILD)/src/cpu

# make deps EXTRA_PACKAGES="clang libc6-dev-arm64-cross"
CLANG_CHECK := clang $(LANGUAGE) -Isrc $(EMBEDDED_FLAGS) $(GENERATED_FLAGS) $(WARNINGS) -Werror -fsyntax-only
lint-portable: $(GENERATED)/onnx.pb.h | $(AFTER_DEPS)
	$(call step,CLANG,the library)$(CLANG_CHECK) $(SOURCES) $(wildcard cli/*.c)
	$(call step,CLANG,the loops)$(CLANG_CHECK) -DNDE_ISA=$(lastword $(ISAS)) $(ISA_FLAGS_$(lastword $(ISAS))) $(ISA_SOURCES)
	$(call step,CLANG,aarch64)$(CLANG_CHECK) --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include -DNDE_ISA=baseline \
	    $(ISA_SOURCES) src/cpu/backend.c $(wildcard src/base/*.c src/engine/*.c)
