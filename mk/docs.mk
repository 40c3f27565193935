# make docs       writes docs/operators.md from the operators' descriptors, and docs/c-index.md from the headers
# make test-docs  checks that they are current, runs the manual's programs, and follows its links
LIST_OPERATORS := $(BUILD)/tools/list_operators
LIST_FUNCTIONS = $(PYTHON) -B tools/list_functions.py include/ndengine

$(LIST_OPERATORS): %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

.PHONY: docs test-docs
docs: $(LIST_OPERATORS)
	$(call step,GEN,docs/operators.md)$< > docs/operators.md
	$(call step,GEN,docs/c-index.md)$(LIST_FUNCTIONS) > docs/c-index.md

test-docs: $(LIST_OPERATORS)
	@$< | diff docs/operators.md - || { echo "docs/operators.md is out of date: run make docs"; exit 1; }
	@$(LIST_FUNCTIONS) | diff docs/c-index.md - || { echo "docs/c-index.md is out of date: run make docs"; exit 1; }
	@$(PYTHON) tools/check_docs.py --compiler='$(CC) -std=c11 -Iinclude $(WARNINGS)' \
	    --libraries='$(LIBRARY) $(FILE_LIBS) $(LIBS)' README.md CHANGELOG.md docs/*.md
