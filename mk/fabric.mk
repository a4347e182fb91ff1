# The fabric bed: OpenSM on ibsim, a bridge for each host, and a stand-in for the verbs calls.
BED_FLAGS := $(LANGUAGE) -Wall -Wextra -O2 -g -Iinclude -I.
BED_HEADERS := $(wildcard tests/fabric/*.h tests/fabric/*/*.h) include/util/base.h
FABRIC_TOOLS := $(addprefix $(BUILD)/,fabric/bridge fabric/census fabric/standin.so \
	fabric/sa-shim.so fabric/prober bench/acmload)

define bed_link
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(BED_FLAGS) -o $@ $(filter %.c,$^) $(1)
endef

$(BUILD)/fabric/bridge: $(wildcard tests/fabric/bridge/*.c) tests/fabric/simulator.c $(BED_HEADERS)
	$(call bed_link)

$(BUILD)/fabric/census: tests/fabric/census.c tests/fabric/simulator.c $(BED_HEADERS)
	$(call bed_link)

$(BUILD)/fabric/prober: tests/fabric/prober.c $(BED_HEADERS)
	$(call bed_link,-libverbs)

$(BUILD)/fabric/sa-shim.so: tests/fabric/sa-shim.c tests/fabric/simulator.c $(BED_HEADERS)
	$(call bed_link,-shared -fPIC -pthread -ldl)

$(BUILD)/fabric/standin.so: $(wildcard tests/fabric/standin/*) $(BED_HEADERS)
	$(call bed_link,-shared -fPIC -pthread -Xlinker --version-script=tests/fabric/standin/versions.map)

$(BUILD)/bench/acmload: $(wildcard tests/bench/acmload*.[ch]) $(BED_HEADERS)
	$(call bed_link,-pthread)

# Other makefiles add what their cases need: `fabric-parts: $(BUILD)/...`.
.PHONY: fabric-bed fabric-tools fabric-parts demo test test-fabric soak soak-short
fabric-tools: $(FABRIC_TOOLS) $(BUILD)/stock/.unpacked
	@:
fabric-parts: all fabric-tools

fabric-bed: deps-bed
	+@$(SUBMAKE) fabric-tools

IN_BED = BUILD='$(BUILD)'

demo: deps-bed ## show what the daemon does for a job, on a simulated fabric of 1,000 hosts
	+@$(SUBMAKE) all fabric-tools
	@$(IN_BED) tests/fabric/demo

test: deps-test ## run the unit tests and the fabric tests
	+@$(SUBMAKE) --output-sync=target fabric-parts test-unit
	@$(IN_BED) tests/fabric/run

test-fabric: deps-test ## run the fabric tests; CASES="word ..." picks some by name
	+@$(SUBMAKE) fabric-parts
	@$(IN_BED) tests/fabric/run $(CASES)

SEED ?= 1
FAULTS ?= 1000
soak: deps-bed ## check every answer through FAULTS=1000 faults, chosen by SEED=1, on HOSTS=1000
	+@$(SUBMAKE) all fabric-tools
	@$(IN_BED) tests/fabric/soak --faults $(FAULTS) --seed $(SEED) $(if $(HOSTS),--hosts $(HOSTS))

soak-short: ## the same through 40 faults, on 64 hosts
	+@$(SUBMAKE) soak FAULTS=40 HOSTS=64
