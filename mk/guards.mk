# Shows that each guard has a test, by taking the guard away. tests/guards/guards.py lists them.
.PHONY: test-guards test-guards-short lint-guards
test-guards: deps-test deps-fuzz ## weaken each guard in a copy; GUARDS="word ..." picks some
	+@$(SUBMAKE) fabric-parts
	@$(IN_BED) tests/guards/run $(GUARDS)

test-guards-short: ## the same for the filters, the Landlock sets and the grants
	+@$(SUBMAKE) test-guards GUARDS=--short

lint: lint-guards
lint-guards:
	@tests/guards/run --locate
