# Tests of the installed product: the packages, and the service in a guest with systemd and SELinux.
SYSTEM := $(BUILD)/system
SYSTEM_PACKAGES := debootstrap debian-archive-keyring e2fsprogs
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
NEWER_VERSION := $(VERSION)+newer

$(SYSTEM)/base.tar: tests/system/make-base
	@echo 'Collecting Debian 12 in $@$(if $(AS_ROOT), (this needs root: sudo))'
	@mkdir -p $(@D)
	$(Q)$(AS_ROOT) tests/system/make-base $@

$(SYSTEM)/image: tests/system/make-image tests/system/job.service $(SYSTEM)/base.tar \
		$(BUILD)/vm/softib.ko
	@echo 'Labelling the disk $@$(if $(AS_ROOT), (this needs root: sudo))'
	$(Q)$(AS_ROOT) tests/system/make-image $(SYSTEM)/base.tar $(BUILD)/vm $@

$(SYSTEM)/crowd: tests/system/crowd.c $(wildcard include/*/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -Iinclude -o $@ $<

.PHONY: test-system test-system-parts
test-system-parts: $(SYSTEM)/image $(SYSTEM)/crowd \
	$(addprefix $(BUILD)/vm/,bin/ask bin/route-client)

test-system: deps-vm deb ## install the package in a guest with systemd and SELinux enforcing
	@mk/install-packages $(SYSTEM_PACKAGES)
	+@$(SUBMAKE) deb DEB_VERSION=$(NEWER_VERSION)
	+@$(SUBMAKE) test-system-parts
	$(Q)AS_ROOT=$(AS_ROOT) tests/system/run $(BUILD) $(DEB) $(call deb_file,$(NEWER_VERSION))

.PHONY: test-package
test-package: deb dist deps-test ## check the package, the units, make install and make dist
	@mk/install-packages git lintian systemd
	+@$(SUBMAKE) fabric-tools
	$(Q)bash tests/system/package.sh $(BUILD) $(DEB) $(DIST)
