# The providers that only tests load, and the check that the worker is not tied to one architecture.
TEST_PROVIDER_NAMES := $(filter-out acts unconfined, \
	$(basename $(notdir $(wildcard tests/providers/*.c))))
TEST_PROVIDERS := $(TEST_PROVIDER_NAMES:%=$(BUILD)/providers/lib%.so) $(BUILD)/providers/unconfined
TEST_PROVIDER_HEADERS := $(wildcard tests/providers/*.h include/*/*.h ipc/*messages.h) ipc/message.h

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

# Each architecture's own libc and kernel headers come first; the libraries' are the same for all.
CROSS_TARGETS := aarch64-linux-gnu powerpc64le-linux-gnu
CROSS_PACKAGES := clang libc6-dev-arm64-cross libc6-dev-ppc64el-cross
CROSS_OBJECTS := $(foreach target,$(CROSS_TARGETS), \
	$(patsubst %.c,$(BUILD)/cross/$(target)/%.o,$(WORKER_SOURCES) $(wildcard ipc/*.c)))

define cross_rule
$(BUILD)/cross/$(1)/%.o: %.c | $(BUILD)/build-config.h
	@mkdir -p $$(@D)
	$(Q)clang --target=$(1) -nostdlibinc -isystem /usr/$(1)/include -idirafter /usr/include \
		$(LANGUAGE) $(WARNINGS) -Werror -Iinclude -I. -I$(BUILD) -MMD -MP -c -o $$@ $$<
endef
$(foreach target,$(CROSS_TARGETS),$(eval $(call cross_rule,$(target))))
-include $(CROSS_OBJECTS:.o=.d)

.PHONY: test-cross cross-objects
cross-objects: $(CROSS_OBJECTS)
	@echo "The worker compiles for $(CROSS_TARGETS)."

test-cross: ## compile the worker for arm64 and ppc64el
	@mk/install-packages $(BUILD_PACKAGES) $(CROSS_PACKAGES)
	+@$(SUBMAKE) cross-objects
