# libFuzzer targets, with ASan and UBSan. Each folder of tests/fuzz/ becomes one program. Its
# sources.mk sets FUZZ_SOURCES_<folder> to the files that it needs beside its own and ipc/, and
# FUZZ_LIBRARIES_<folder> to their pkg-config names. tests/fuzz/run describes the rest of a folder.
FUZZ_FOLDERS := $(patsubst tests/fuzz/%/sources.mk,%,$(wildcard tests/fuzz/*/sources.mk))
include $(FUZZ_FOLDERS:%=tests/fuzz/%/sources.mk)

FUZZ_TARGETS ?= $(FUZZ_FOLDERS)
FUZZ_SECONDS ?= 600
FUZZ_RUNS ?= 5000
FUZZ_CC ?= clang
FUZZ_FLAGS := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_objects = $(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(1))

$(BUILD)/fuzz/obj/%.o: %.c | $(BUILD)/build-config.h
	$(call say,CC,'$< (fuzz)')
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(LANGUAGE) -Wall -O1 -gline-tables-only $(FUZZ_FLAGS) $(INCLUDES) \
		-MMD -MP -c -o $@ $<

$(BUILD)/fuzz/libipc.a: $(call fuzz_objects,$(IPC_SOURCES))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

define fuzz_target
fuzz_objects_$(1) := $(call fuzz_objects,$(wildcard tests/fuzz/$(1)/*.c) $(FUZZ_SOURCES_$(1)))
$(BUILD)/fuzz/$(1)/fuzzer: $$(fuzz_objects_$(1)) $(BUILD)/fuzz/libipc.a
	@mkdir -p $$(@D)
	$(Q)$(FUZZ_CC) $(FUZZ_FLAGS) -o $$@ $$^ $(FUZZ_LDFLAGS_$(1)) \
		$(if $(FUZZ_LIBRARIES_$(1)),$$(call library_links,$(FUZZ_LIBRARIES_$(1))))
-include $$(fuzz_objects_$(1):.o=.d)
endef
$(foreach folder,$(FUZZ_FOLDERS),$(eval $(call fuzz_target,$(folder))))
-include $(patsubst %.o,%.d,$(call fuzz_objects,$(IPC_SOURCES)))

.PHONY: deps-fuzz fuzzers fuzz fuzz-short
deps-fuzz:
	@mk/scripts/install-packages $(BUILD_PACKAGES) python3 clang libclang-rt-dev

fuzzers: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/%/fuzzer)

fuzz: deps-fuzz ## fuzz each parser for FUZZ_SECONDS (600); FUZZ_TARGETS narrows the run
	+@$(SUBMAKE) fuzzers
	$(Q)tests/fuzz/run $(BUILD)/fuzz seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-short: deps-fuzz ## fuzz each parser for a fixed number of seeded runs
	+@$(SUBMAKE) fuzzers
	$(Q)tests/fuzz/run $(BUILD)/fuzz runs $(FUZZ_RUNS) $(FUZZ_TARGETS)
