# make docs       writes docs/operators.md from the operators' descriptors
# make test-docs  checks that it is current, runs the manual's programs, and follows its links
LIST_OPERATORS := $(BUILD)/tools/list_operators

$(LIST_OPERATORS): %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) $^ $(LIBS) -o $@

.PHONY: docs test-docs
docs: $(LIST_OPERATORS)
	$< > docs/operators.md

test-docs: $(LIST_OPERATORS)
	@$< | diff docs/operators.md - || { echo "docs/operators.md is out of date: run make docs"; exit 1; }
	@$(PYTHON) tools/check_docs.py --compiler='$(CC) -std=c11 -Iinclude $(WARNINGS)' \
	    --libraries='$(LIBRARY) $(FILE_LIBS) $(LIBS)' README.md CHANGELOG.md docs/*.md
