# The example provider, built as its reader would build it: against installed headers alone.
EXAMPLE_ROOT := $(abspath $(BUILD))/example/root

$(BUILD)/example/libstatic.so: prov/example/static.c $(wildcard include/infiniband/*.h) | all
	$(call say,CC,$@)
	$(Q)rm -rf '$(EXAMPLE_ROOT)'
	+$(Q)$(MAKE) --no-print-directory -s install DESTDIR='$(EXAMPLE_ROOT)'
	$(Q)$(CC) -Wall -Wextra -shared -fPIC -I'$(EXAMPLE_ROOT)$(includedir)' -o $@ $< -libverbs

fabric-parts: $(BUILD)/example/libstatic.so
