# Tests of the installed product: the packages, and the service in a guest with systemd and SELinux.
SYSTEM := $(BUILD)/system
SYSTEM_PACKAGES := debootstrap debian-archive-keyring e2fsprogs
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
NEWER_VERSION := $(VERSION)+newer
# The last release, from which an upgrade must keep its clients. A clone may lack its commit.
RELEASE_COMMIT := 3c4044d
RELEASE_VERSION := 1.0.0~$(RELEASE_COMMIT)
RELEASE_DEB := $(SYSTEM)/release.deb
has_release = $(shell git cat-file -e '$(RELEASE_COMMIT)^{commit}' 2>/dev/null && echo yes)

$(SYSTEM)/base.tar: tests/system/make-base
	@echo 'Collecting Debian 12 in $@$(if $(AS_ROOT), (this needs root: sudo))'
	@mkdir -p $(@D)
	$(Q)$(AS_ROOT) tests/system/make-base $@

$(SYSTEM)/image: tests/system/make-image tests/system/job.service $(SYSTEM)/base.tar \
		$(BUILD)/vm/softib.ko
	@echo 'Labelling the disk $@$(if $(AS_ROOT), (this needs root: sudo))'
	$(Q)$(AS_ROOT) tests/system/make-image $(SYSTEM)/base.tar $(BUILD)/vm $@

$(SYSTEM)/forked: SYSTEM_LINK := -lrdmacm
$(SYSTEM)/crowd $(SYSTEM)/forked: $(SYSTEM)/%: tests/system/%.c $(wildcard include/*/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -Iinclude -o $@ $< $(SYSTEM_LINK)

$(RELEASE_DEB):
	@echo 'Building the package of $(RELEASE_COMMIT)'
	$(Q)rm -rf $@.tree && mkdir -p $@.tree && git archive $(RELEASE_COMMIT) | tar -C $@.tree -x
	$(Q)env -u MAKEFLAGS -u BUILD make -s -C $@.tree deb DEB_VERSION=$(RELEASE_VERSION) >/dev/null
	$(Q)mv $@.tree/build/ibacm_*.deb $@ && rm -rf $@.tree

.PHONY: test-system test-system-parts
test-system-parts: $(addprefix $(SYSTEM)/,image crowd forked) $(BUILD)/providers/libvendor.so \
	$(addprefix $(BUILD)/vm/,bin/ask bin/route-client)

# The ordinary package comes last, so that the programs left in $(BUILD) have the ordinary version.
test-system: deps-vm ## install the package in a guest with systemd and SELinux enforcing
	@mk/scripts/install-packages $(SYSTEM_PACKAGES)
	+@$(SUBMAKE) deb DEB_VERSION=$(NEWER_VERSION)
	+@$(SUBMAKE) deb
	+@$(SUBMAKE) test-system-parts $(if $(has_release),$(RELEASE_DEB))
	$(Q)AS_ROOT=$(AS_ROOT) tests/system/run $(BUILD) $(DEB) $(call deb_file,$(NEWER_VERSION)) \
		$(if $(has_release),$(RELEASE_DEB))

.PHONY: test-package
test-package: deb dist deps-test ## check the package, the units, make install and make dist
	@mk/scripts/install-packages git lintian systemd
	+@$(SUBMAKE) fabric-tools
	$(Q)bash tests/system/package.sh $(BUILD) $(DEB) $(DIST)
