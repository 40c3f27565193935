# make python       the package, to use in place: PYTHONPATH=build/python/site
# make python-env   what the Python tests need, PyTorch included if there is micromamba; it can run beside a build
# make test-python  installs the package there with pip, and runs tests/python; PYTEST_ARGS goes to pytest
# make wheel        one wheel for Python 3.11 and later, in dist/, which carries the libraries that it needs
# make bench-python small calls beside NumPy, and exchange at two sizes; also the end of `make bench`

# setup.py names another folder, since its Python may be another one.
PYTHON_BUILD := $(BUILD)
EXTENSION_OBJECTS := $(patsubst %.c,$(PYTHON_BUILD)/%.o,$(wildcard python/extension/*.c))
PYTHON_SITE := $(PYTHON_BUILD)/python/site/ndengine
EXTENSION := $(PYTHON_SITE)/_core.so
PYTHON_INCLUDE_FILE := $(PYTHON_BUILD)/python/include-folder
ASK_PYTHON_INCLUDE = $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))'

.PHONY: python python-env test-python has-python-libraries

# Each header, and the Debian package that has it.
NEEDED_HEADERS := Python.h:python3-dev dlpack/dlpack.h:libdlpack-dev \
    jansson.h:libjansson-dev zip.h:libzip-dev pb.h:libnanopb-dev

has-python-libraries: $(PYTHON_INCLUDE_FILE)
	@command -v $(firstword $(CC)) >/dev/null || { echo "ndengine needs a C compiler: apt-get install gcc"; exit 1; }
	@headers= packages=; for pair in $(NEEDED_HEADERS); do \
	    echo "#include <$${pair%:*}>" | $(CC) $(CPPFLAGS) $(CFLAGS) -I"$$(cat $<)" -E -x c - >/dev/null 2>&1 || \
	        { headers="$$headers $${pair%:*}"; packages="$$packages $${pair#*:}"; }; \
	done; \
	[ -f $(ONNX_SCHEMA) ] || { headers="$$headers onnx/onnx.proto"; packages="$$packages libonnx-dev"; }; \
	command -v protoc-gen-nanopb >/dev/null || { headers="$$headers protoc-gen-nanopb"; packages="$$packages nanopb"; }; \
	[ -z "$$headers" ] || { \
	    echo "ndengine cannot be built without these files:$$headers"; \
	    echo "On Debian or Ubuntu: apt-get install$$packages"; exit 1; }

# Rewritten only for another Python, which then compiles the extension again.
$(PYTHON_INCLUDE_FILE): FORCE | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@folder=$$($(ASK_PYTHON_INCLUDE)) && { [ "$$folder" = "$$(cat $@ 2>/dev/null)" ] || echo "$$folder" > $@; }

.PHONY: FORCE
FORCE:

$(EXTENSION_OBJECTS): $(PYTHON_BUILD)/%.o: %.c $(PYTHON_INCLUDE_FILE)
	@mkdir -p $(@D)
	$(call step,CC,$<)$(COMPILE) -isystem "$$(cat $(PYTHON_INCLUDE_FILE))" -fPIC -fno-plt -fvisibility=hidden -c $< -o $@

# Only the init function is exported, so the module can live beside another copy of the library.
$(EXTENSION): $(EXTENSION_OBJECTS) $(LIBRARY)
	@mkdir -p $(@D)
	$(call step,LINK)$(LINK) -shared -Wl,--exclude-libs,ALL,--as-needed $^ $(LIBS) -o $@

# linalg looks beside the extension for this. It is empty, and only leads the loader and auditwheel to OpenBLAS.
# Without OpenBLAS it is left out.
$(PYTHON_SITE)/libndengine_lapack.so: FORCE
	@mkdir -p $(@D)
	@$(LINK) -shared -x c /dev/null -Wl,--no-as-needed -lopenblas -o $@ 2>/dev/null || rm -f $@

python: $(EXTENSION)
	@find $(PYTHON_SITE) -type l -delete
	@ln -sr $(filter-out %/__pycache__,$(wildcard python/ndengine/*)) $(PYTHON_SITE)

lint-layers: $(EXTENSION_OBJECTS)

# PyPI's PyTorch brings gigabytes of CUDA libraries, and conda-forge has one for the CPU alone.
# Name an environment that already has tests/python/requirements.txt, and it is used as it is.
PYTHON_OWN_ENV := $(BUILD)/python/env
PYTHON_ENV ?= $(PYTHON_OWN_ENV)
MICROMAMBA ?= $(shell command -v micromamba)
PYTEST_ARGS ?=
PIP_QUIETLY := --quiet --disable-pip-version-check --root-user-action=ignore

$(PYTHON_OWN_ENV)/installed: tests/python/requirements.txt | $(AFTER_DEPS)
	@rm -rf $(@D)
	$(call step,VENV,$(@D))$(if $(MICROMAMBA),$(MICROMAMBA) create --quiet --yes --no-pyc --prefix $(abspath $(@D)) \
	    --channel conda-forge python=3.11 pip pytorch-cpu nomkl,$(PYTHON) -m venv $(@D))
	$(call step,PIP,$<)$(@D)/bin/python -m pip install $(PIP_QUIETLY) --no-compile --requirement $<
	@touch $@

python-env: $(if $(filter $(PYTHON_OWN_ENV),$(PYTHON_ENV)),$(PYTHON_OWN_ENV)/installed)

# The tests' GPU, where the toolkit allows. It is built apart, so that test-cuda may run at the same time.
PYTHON_STANDIN := $(STANDIN:$(BUILD)/%=$(BUILD)/python/%)
WITH_PYTHON_STANDIN := $(foreach library,DRIVER NVRTC CUBLAS CUFFT CUSOLVER,NDE_CUDA_$(library)=$(abspath $(PYTHON_STANDIN))) \
    NDE_CACHE_DIR=$(abspath $(BUILD))/python/stand-in-kernels

# setup.py runs make in build/, so the library's objects are reused.
test-python: python-env $(LIBRARY)
	$(if $(MISSING_TOOLKIT_FILES),,$(MAKE) --no-print-directory BUILD=$(BUILD)/python $(PYTHON_STANDIN))
	$(PYTHON_ENV)/bin/python -m pip install $(PIP_QUIETLY) --no-build-isolation --no-deps --force-reinstall .
	$(if $(MISSING_TOOLKIT_FILES),,$(WITH_PYTHON_STANDIN)) $(PYTHON_ENV)/bin/python -m pytest $(PYTEST_ARGS)

# Name an environment that already has packaging/wheel-requirements.txt, and it is used as it is.
WHEEL_BUILD := $(BUILD)/wheel
WHEEL_VENV ?= $(WHEEL_BUILD)/env

$(WHEEL_BUILD)/env/installed: packaging/wheel-requirements.txt | $(AFTER_DEPS)
	$(call step,VENV,$(@D))$(PYTHON) -m venv $(@D)
	$(call step,PIP,$<)$(@D)/bin/python -m pip install $(PIP_QUIETLY) --requirement $<
	@touch $@

.PHONY: wheel
wheel: $(LIBRARY) $(if $(filter $(WHEEL_BUILD)/env,$(WHEEL_VENV)),$(WHEEL_VENV)/installed)
	@rm -rf $(WHEEL_BUILD)/plain $(WHEEL_BUILD)/repaired build/lib.*
	$(call step,WHEEL,.)$(WHEEL_VENV)/bin/python -m pip wheel --quiet --disable-pip-version-check \
	    --no-build-isolation --no-deps --wheel-dir $(WHEEL_BUILD)/plain .
	$(call step,REPAIR,.)PATH="$(abspath $(WHEEL_VENV))/bin:$$PATH" \
	    auditwheel repair --zip-compression-level 0 --wheel-dir $(WHEEL_BUILD)/repaired $(WHEEL_BUILD)/plain/*.whl
	@$(WHEEL_VENV)/bin/python tools/add_notices.py $(WHEEL_BUILD)/repaired/*.whl dist

.PHONY: bench-python
bench-python: bench-package
	@$(BENCH_PYTHON) bench/from_python.py
