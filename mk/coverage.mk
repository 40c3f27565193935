# make coverage  runs the C tests, and fails if they reach under 90% of src/'s lines
# build/coverage/missed.txt then lists the others.
LEAST_COVERAGE := 90
COVERAGE := $(BUILD)/coverage

# Built as a sanitizer is. Threads share the counters.
SANITIZE_coverage := --coverage -fprofile-update=atomic
$(BUILD)/tests/%.o $(BUILD)/examples/%.o $(BUILD)/cli/%.o: SANITIZE_coverage :=

# On the emulated GPU, the back end's own tests and one program that calls every operator.
COVERAGE_ON_GPU = $(call chosen_tests,$(DEVICE_TESTS) $(HOOKED_TESTS) $(BUILD)/tests/ops/test_rows)

.PHONY: coverage coverage-on-gpu coverage-report
coverage-on-gpu: $(STANDIN) $(COVERAGE_ON_GPU)
	@$(ON_STAND_IN) tools/run_tests.sh $(TEST_JOBS) 1200 $(COVERAGE_ON_GPU)

# One process for each program, since every process ends by rewriting all the counts.
coverage:
	@[ ! -d $(COVERAGE) ] || find $(COVERAGE) -name '*.gcda' -delete
	@CK_FORK=no $(MAKE) --no-print-directory BUILD=$(COVERAGE) SANITIZE=coverage CFLAGS=-Og CPPFLAGS=-DSLOW_BUILD \
	    test $(if $(MISSING_TOOLKIT_FILES),,coverage-on-gpu)
	@$(MAKE) --no-print-directory coverage-report

coverage-report:
	$(if $(MISSING_TOOLKIT_FILES),@echo "There is no CUDA toolkit so src/cuda/ is left out.")
	@$(PYTHON) tools/report_coverage.py $(COVERAGE)/src --least $(LEAST_COVERAGE) --missed $(COVERAGE)/missed.txt \
	    $(if $(MISSING_TOOLKIT_FILES),--without src/cuda)
