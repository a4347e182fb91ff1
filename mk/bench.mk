# The benchmark. mk/fabric.mk builds its load generator, which the fabric tests use too.
.PHONY: bench
bench: deps-test ## compare speed and memory with Debian's ibacm; CASES="name ..." picks rows
	+@$(SUBMAKE) all fabric-tools
	@$(IN_BED) tests/bench/run $(CASES)
