# `make -k lint` goes on past a check that fails. Each check is also a target.
LINT_CHECKS := lint-format lint-headers lint-layers lint-python lint-tidy
LINT_JOBS ?= 2
CUDA_HOME ?= /usr/local/cuda

.PHONY: lint $(LINT_CHECKS)
lint: $(LINT_CHECKS)
$(LINT_CHECKS): | $(AFTER_DEPS)

# $(call files_ending,SUFFIXES) lists the project's files of those kinds.
LINT_FOLDERS := $(wildcard src include examples bench cli tests tools python)
files_ending = $(sort $(filter $(addprefix %,$(1)),$(shell find $(LINT_FOLDERS) -type f)))

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(call files_ending,.c .h .cuh .cpp .hpp)

HEADER_FLAGS := -Iinclude -Wall -Wextra -pedantic -Werror -fsyntax-only

# The declaration keeps a header of nothing but macros from being an empty translation unit.
lint-headers:
	@echo "public headers as C11 and C++11"
	@set -e; for compile in "$(CC) -x c -std=c11" "$(CXX) -x c++ -std=c++11"; do \
	    for header in include/ndengine/*.h; do \
	        echo "extern int not_empty;" | $$compile $(HEADER_FLAGS) -include $$header -; \
	    done; \
	    $$compile $(HEADER_FLAGS) tests/headers/use_macros.c; \
	done

lint-layers: $(OBJECTS) $(patsubst %.c,$(BUILD)/%.o,$(wildcard examples/*.c))
	@echo layers
	@$(PYTHON) -B -m unittest discover --quiet --start-directory tests/tools
	@$(PYTHON) tools/check_layers.py --build $(BUILD) $^

LINT_VENV := $(BUILD)/lint-venv

$(LINT_VENV)/installed: tools/lint-requirements.txt | $(AFTER_DEPS)
	$(call step,VENV,$(@D))$(PYTHON) -m venv $(LINT_VENV)
	$(call step,PIP,$<)$(LINT_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

lint-python: $(LINT_VENV)/installed
	@echo "ruff and mypy"
	@$(LINT_VENV)/bin/ruff check --no-cache setup.py $(call files_ending,.py .pyi)
	@$(LINT_VENV)/bin/ruff format --no-cache --check setup.py $(call files_ending,.py .pyi)
	@$(LINT_VENV)/bin/mypy --cache-dir $(BUILD)/mypy-cache $(filter-out tests/%,$(call files_ending,.py .pyi)) setup.py

# tests/cuda/ compiles only against the CUDA toolkit's headers.
CUDA_TOOLKIT := $(wildcard $(CUDA_HOME)/include/cuda.h)
TIDY_SOURCES = $(filter-out $(if $(CUDA_TOOLKIT),,tests/cuda/%) $(if $(NCCL_HEADER),,tests/cuda/nccl_standin/%), \
    $(call files_ending,.c .cpp))

# $(call tidy_flags,FILE). The loops are checked once, for the best instruction set.
tidy_flags = $(if $(filter %.cpp,$(1)),-std=c++17 -Iinclude,$(LANGUAGE)) \
    $(if $(filter src/% tests/%,$(1)),-Isrc) \
    $(if $(filter src/cuda/%,$(1)),-DNDE_EMBEDDED=\"$(EMBEDDED)\") \
    $(if $(filter src/io/onnx/%,$(1)),$(GENERATED_FLAGS)) \
    $(if $(filter bench/programs/%,$(1)),-Iexamples) \
    $(if $(filter src/cpu/%_loops.c,$(1)),-DNDE_ISA=$(lastword $(ISAS)) $(ISA_FLAGS_$(lastword $(ISAS)))) \
    $(if $(filter tests/%,$(1)),-Itests -DBUILD_DIR=\"$(BUILD)\") \
    $(if $(filter python/%,$(1)),-isystem $(shell $(ASK_PYTHON_INCLUDE))) \
    $(if $(filter tests/cuda/%,$(1)),-isystem $(CUDA_HOME)/include) \
    -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_MAX_NODES)

# How far the analyser follows a function's paths. Its own default, 225000, takes up to ten times as long.
TIDY_MAX_NODES ?= 15000

# Path analysis is most of the time, and finds little in code that the sanitizers run in full.
tidy_options = $(if $(filter tests/%,$(1)),--checks=-clang-analyzer-*)

# The arguments are too many for a command line.
TIDY_LIST := $(BUILD)/tidy-arguments

lint-tidy: $(GENERATED)/onnx.pb.h
	@echo "clang-tidy$(if $(CUDA_TOOLKIT),, (without tests/cuda: no toolkit in $(CUDA_HOME)))"
	$(file >$(TIDY_LIST))$(foreach one,$(TIDY_SOURCES), \
	    $(file >>$(TIDY_LIST),$(strip $(call tidy_options,$(one)) $(one) -- $(call tidy_flags,$(one)))))
	@xargs -L 1 -P $(LINT_JOBS) clang-tidy --quiet < $(TIDY_LIST)
