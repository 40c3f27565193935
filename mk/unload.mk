# make test-unload  shuts the shared library down and unloads it; UNLOAD_UNDER= runs that without Valgrind
UNLOAD := $(BUILD)/tests/engine/unload/unload
# Once the library is gone, any block that it had kept counts as lost.
UNLOAD_UNDER ?= valgrind --quiet --error-exitcode=1 --leak-check=full

$(UNLOAD): %: %.o
	$(call step,LINK)$(LINK) $^ -ldl -o $@

.PHONY: test-unload
test-unload: $(UNLOAD) $(SHARED_LIBRARY)
	OPENBLAS_NUM_THREADS=1 $(UNLOAD_UNDER) $(UNLOAD) $(abspath $(SHARED_LIBRARY))
