# The limit on what stays root, and the library that stands in for an attacker inside the broker.
MONITOR_MAX_LINES := 1500

# Every file of the project that the compiler read for it, headers included.
.PHONY: lint-monitor
lint: lint-monitor
lint-monitor: $(BUILD)/ibacm-monitor
	@files=$$(cat $(patsubst %.o,%.d,$(call objects,$(MONITOR_SOURCES))) | tr -s ' \\' '\n' | \
		grep '\.[ch]$$' | xargs realpath | sort -u); \
	lines=$$(cat $$files | wc -l); \
	echo "ibacm-monitor is built from $$lines lines; the limit is $(MONITOR_MAX_LINES)"; \
	[ "$$lines" -le $(MONITOR_MAX_LINES) ]
	@! readelf --dynamic $< | grep -E 'NEEDED.*lib(nl|ibverbs)'

$(BUILD)/fabric/intruder.so: tests/fabric/intruder.c tests/providers/acts.c tests/providers/acts.h
	$(call test_provider_link,-shared -fPIC)

fabric-parts: $(BUILD)/fabric/intruder.so
