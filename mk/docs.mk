.PHONY: test-docs
test-docs: ## check that the manuals format cleanly and cover every flag, command and option
	@mk/install-packages $(BUILD_PACKAGES) python3 groff-base
	+@$(SUBMAKE) $(PROGRAMS)
	$(Q)tests/docs/run $(BUILD)
