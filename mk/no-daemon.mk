# The guest's comparisons of librdmacm with and without the daemon.
CHANGES ?= 200

.PHONY: test-differential bench-waits
test-differential: deps-vm ## compare answers with no daemon's over random changes; SEED=1 CHANGES=200
	+@$(SUBMAKE) test-vm-parts
	$(Q)BUILD=$(BUILD) GUEST_TIMEOUT=86400 \
		GUEST_OPTIONS="seed=$(SEED) changes=$(CHANGES)" tests/vm/run differential

bench-waits: deps-vm ## time librdmacm's calls with no daemon, stock and ours, in the guest
	+@$(SUBMAKE) test-vm-parts
	$(Q)BUILD=$(BUILD) tests/vm/run-guest tests/vm/bench-waits.sh $(VM)/results/bench-waits
