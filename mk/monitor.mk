# The limits on what runs as root, and the library that stands in for an attacker inside a process.
MONITOR_MAX_LINES := 1500
START_MAX_LINES := 900
READER_MAX_LINES := 250

# Takes a name, a command that lists files, and a limit.
count_lines = lines=$$(cat $$($(2)) | wc -l); \
	echo "$(1): $$lines lines$(if $(3),; the limit is $(3))"; [ "$$lines" -le $(or $(3),$$lines) ]
# Every file of the project that the compiler read for these sources, headers included.
files_read_for = cat $(patsubst %.o,%.d,$(call objects,$(1))) | tr -s ' \\' '\n' | \
	grep '\.[ch]$$' | xargs realpath | sort -u

.PHONY: lint-root
lint: lint-root
lint-root: $(BUILD)/ibacm-monitor
	@$(call count_lines,ibacm-monitor with its headers (root for good),\
		$(call files_read_for,$(MONITOR_SOURCES)),$(MONITOR_MAX_LINES))
	@$(call count_lines,broker/start (root for a moment),ls broker/start/*,$(START_MAX_LINES))
	@$(call count_lines,broker/reader (root for a moment),ls broker/reader/*,$(READER_MAX_LINES))
	@$(call count_lines,broker/config (run by those two),ls broker/config/*,)
	@$(call count_lines,ipc/options (likewise; not the preload files),\
		ls ipc/options/* | grep -v 'hosts_file\|route_file\|options_write',)
	@! readelf --dynamic $< | grep -E 'NEEDED.*lib(nl|ibverbs)'

$(BUILD)/fabric/intruder.so: tests/fabric/intruder.c tests/providers/acts.c tests/providers/acts.h
	$(call test_provider_link,-shared -fPIC -ldl)

fabric-parts: $(BUILD)/fabric/intruder.so
