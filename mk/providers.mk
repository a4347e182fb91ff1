# The providers that only tests load.
TEST_PROVIDER_NAMES := $(filter-out acts unconfined, \
	$(basename $(notdir $(wildcard tests/providers/*.c))))
TEST_PROVIDERS := $(TEST_PROVIDER_NAMES:%=$(BUILD)/providers/lib%.so) $(BUILD)/providers/unconfined
TEST_PROVIDER_HEADERS := $(wildcard tests/providers/*.h include/*/*.h ipc/*messages.h ipc/worker_*.h) ipc/message.h

define test_provider_link
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) -Wall -Wextra -O1 -g -Iinclude -I. -o $@ $(filter %.c,$^) $(1)
	@chmod 755 $@ $(@D)
endef

$(BUILD)/providers/lib%.so: tests/providers/%.c $(TEST_PROVIDER_HEADERS)
	$(call test_provider_link,-shared -fPIC -pthread $(TEST_PROVIDER_LINKS))

$(BUILD)/providers/unconfined: tests/providers/unconfined.c $(TEST_PROVIDER_HEADERS)
	$(call test_provider_link)

$(addprefix $(BUILD)/providers/,libpuppet.so libvendor.so unconfined): tests/providers/acts.c
$(BUILD)/providers/libvendor.so: TEST_PROVIDER_LINKS = $(call library_links,libibumad) -lrt

.PHONY: test-providers
test-providers fabric-parts: $(TEST_PROVIDERS)

# Debian has the provider for Omni-Path on amd64 only. Where apt does not know it, its cases say so.
DSAP_PACKAGES := opa-address-resolution libopasadb1
fabric-parts: $(BUILD)/dsap/.looked-for
$(BUILD)/dsap/.looked-for: $(BUILD)/stock/.unpacked
	@[ -z "$$(apt-cache madison libopasadb1 2>/dev/null | grep -w Packages)" ] || \
		mk/scripts/install-packages --unpack $(@D) $(DSAP_PACKAGES)
	@mkdir -p $(@D) && touch $@
