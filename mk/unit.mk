# Criterion tests. Each folder of tests/unit/ becomes one program, built once as the product is and
# once with ASan and UBSan. Its sources.mk sets UNIT_SOURCES_<folder> to the product files that it
# needs beside ipc/, and UNIT_LIBRARIES_<folder> to their pkg-config names.
UNIT_SUITES := $(patsubst tests/unit/%/sources.mk,%,$(wildcard tests/unit/*/sources.mk))
include $(UNIT_SUITES:%=tests/unit/%/sources.mk)

TEST_FLAGS := $(LANGUAGE) -Wall -Wextra -Wno-unused-parameter -g -O1
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitized_objects = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(1))

$(BUILD)/obj/tests/unit/%.o: tests/unit/%.c | $(BUILD)/build-config.h
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) $(INCLUDES) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c | $(BUILD)/build-config.h
	$(call say,CC,'$< (sanitized)')
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) $(SANITIZERS) $(INCLUDES) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/libipc.a: $(call sanitized_objects,$(IPC_SOURCES))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

define unit_suite
unit_files_$(1) := $(wildcard tests/unit/$(1)/*.c) $(UNIT_SOURCES_$(1))
$(BUILD)/unit/$(1): $$(call objects,$$(unit_files_$(1))) $(IPC_LIBRARY)
	@mkdir -p $$(@D)
	$(Q)$(CC) -o $$@ $$^ -pthread $$(call library_links,criterion $(UNIT_LIBRARIES_$(1)))
$(BUILD)/unit/$(1)-sanitized: $$(call sanitized_objects,$$(unit_files_$(1))) $(BUILD)/sanitized/libipc.a
	@mkdir -p $$(@D)
	$(Q)$(CC) $(SANITIZERS) -o $$@ $$^ -pthread $$(call library_links,criterion $(UNIT_LIBRARIES_$(1)))
.PHONY: test-unit-$(1)
test-unit-$(1): $(BUILD)/unit/$(1) $(BUILD)/unit/$(1)-sanitized
	$(Q)tests/unit/run $$^
-include $$(patsubst %.o,%.d,$$(call objects,$$(unit_files_$(1))) \
	$$(call sanitized_objects,$$(unit_files_$(1)) $(IPC_SOURCES)))
endef
$(foreach suite,$(UNIT_SUITES),$(eval $(call unit_suite,$(suite))))

.PHONY: test-unit
test-unit: $(UNIT_SUITES:%=test-unit-%) ## run the Criterion tests, plain and sanitized
