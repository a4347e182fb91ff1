# The benchmarks. mk/fabric.mk builds their load generator, which the fabric tests use too.
# PUBLISH=1 writes the results into docs/performance.md.
BENCH_FLAGS = $(if $(PUBLISH),--publish)
BASELINE_TREE = $(BUILD)/baseline

.PHONY: bench bench-baseline bench-fleet bench-fleet-short
bench: deps-test ## measure one node; CASES="name ..." picks rows, BASELINE=commit adds that build
	+@$(SUBMAKE) all fabric-tools $(if $(BASELINE),bench-baseline)
	+@$(if $(CASES),,$(if $(wildcard mk/bench-kernel.mk),$(SUBMAKE) bench-kernel))
	@$(IN_BED) tests/bench/run $(CASES) $(BENCH_FLAGS) \
		$(if $(BASELINE),--baseline $(BASELINE_TREE)/build/ibacm)

bench-baseline:
	@rm -rf $(BASELINE_TREE) && mkdir -p $(BASELINE_TREE)
	@git archive -o $(abspath $(BASELINE_TREE)).tar $(BASELINE)
	@tar -xf $(BASELINE_TREE).tar -C $(BASELINE_TREE)
	+@$(SUBMAKE) -s -C $(BASELINE_TREE) BUILD=build all

bench-fleet: deps-test ## measure what fleets cost the SA; CASES= and HOSTS= pick rows
	+@$(SUBMAKE) all fabric-tools
	@$(IN_BED) tests/bench/fleet $(CASES) $(BENCH_FLAGS) $(if $(HOSTS),--hosts $(HOSTS))

bench-fleet-short: deps-test ## check the counts of packets and probes on a fleet of 64
	+@$(SUBMAKE) all fabric-tools
	@$(IN_BED) tests/bench/fleet --counts-only --hosts 64
