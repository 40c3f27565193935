# make test-compatibility  compares the C interface and the Python names with tests/compatibility/; needs abigail-tools
# make baselines           records them there as they now are, with this version's saved files
BASELINES := tests/compatibility
C_INTERFACE = CC='$(CC)' $(PYTHON) -B tools/check_c_interface.py include/ndengine $(SHARED_FILE) $(BASELINES)
PYTHON_NAMES = PYTHONPATH=$(dir $(PYTHON_SITE)) $(PYTHON) -B tools/check_python_names.py ndengine \
    $(BASELINES)/python_names.txt
SAVE_FILES := $(BUILD)/tests/compatibility/save_files

$(SAVE_FILES): %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

.PHONY: test-compatibility baselines
test-compatibility: $(SHARED_FILE) python
	@PYTHONPATH=tools $(PYTHON) -B -m unittest discover --quiet --start-directory $(BASELINES)
	@$(C_INTERFACE)
	@$(PYTHON_NAMES)

baselines: $(SHARED_FILE) python $(SAVE_FILES)
	$(C_INTERFACE) --record
	$(PYTHON_NAMES) --record
	mkdir -p $(BASELINES)/saved/$(VERSION)
	cd $(BASELINES)/saved/$(VERSION) && $(abspath $(SAVE_FILES))
