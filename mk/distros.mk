# The product on other distributions. What they take to collect is kept in $(DISTROS).
DISTROS ?= $(BUILD)/distros
DISTRO_CASES := sandbox. resolve.

.PHONY: test-distros test-rhel8 test-rhel9 test-debian11 test-debian13 test-no-apt test-rpm
test-distros: ## run test-rhel8, -rhel9, -debian11, -rpm, -no-apt and -debian13
	+@for name in rhel8 rhel9 debian11 rpm no-apt debian13; do \
		echo "== test-$$name"; $(MAKE) --no-print-directory test-$$name || failed="$$failed test-$$name"; \
	done; [ -z "$$failed" ] || { echo "FAILED:$$failed"; exit 1; }

# ---- RHEL's compiler, glibc and kernel headers, as conda-forge has them ----

GLIBC_rhel8 := 2.28
GLIBC_rhel9 := 2.34
TOOLCHAIN_rhel8 := gcc_impl_linux-64=8.5.0 json-c=0.13.1
TOOLCHAIN_rhel9 := gcc_impl_linux-64=11.4.0 json-c=0.15
TOOLCHAIN_COMMON := binutils_impl_linux-64 rdma-core=53 libseccomp=2.4.4 libnl util-linux

.PRECIOUS: $(DISTROS)/%/toolchain/.ready
$(DISTROS)/%/toolchain/.ready:
	@echo 'Collecting a compiler and glibc $(GLIBC_$*) in $(@D)'
	$(Q)tests/platforms/make-toolchain $(@D) sysroot_linux-64=$(GLIBC_$*) $(TOOLCHAIN_$*) \
		$(TOOLCHAIN_COMMON)
	@touch $@

# See tests/platforms/on-toolchain for /usr/games.
toolchain = $(abspath $(DISTROS)/$*/toolchain)
toolchain_libc := /usr/games/x86_64-conda-linux-gnu/sysroot/lib64
toolchain_flags = CC=$(toolchain)/bin/x86_64-conda-linux-gnu-gcc \
	PKG_CONFIG='env PKG_CONFIG_LIBDIR=$(toolchain)/lib/pkgconfig pkg-config' \
	CPPFLAGS='-isystem $(toolchain)/include' \
	LDFLAGS='-Wl,--dynamic-linker=$(toolchain_libc)/ld-linux-x86-64.so.2,--disable-new-dtags \
		-Wl,-rpath,$(toolchain_libc):/usr/games/lib'

# The bed's own programs are this machine's, but for those that are loaded into the product.
test-rhel8: ## build with RHEL 8's compiler and glibc, and run the sandbox and resolve cases
test-rhel9: ## the same with RHEL 9's
test-rhel8 test-rhel9: test-%: deps-bed $(DISTROS)/%/toolchain/.ready
	+@CPATH=$(toolchain)/include $(SUBMAKE) BUILD=$(DISTROS)/$* $(toolchain_flags) $(STRICT) \
		all test-providers $(DISTROS)/$*/fabric/standin.so
	+@$(SUBMAKE) BUILD=$(DISTROS)/$* fabric-tools
	$(Q)$(AS_ROOT) tests/platforms/on-toolchain $(toolchain) $(abspath $(DISTROS)/$*) $(GLIBC_$*) \
		$(DISTRO_CASES)

# ---- Whole Debian systems, each in a folder ----

SUITE_debian11 := bullseye
SUITE_debian13 := trixie
in_root = $(AS_ROOT) env JOBS='$(JOBS)' tests/platforms/in-root $(2) $(DISTROS)/$(1)

$(DISTROS)/debian11/.ready $(DISTROS)/debian13/.ready: $(DISTROS)/%/.ready:
	@mk/scripts/install-packages debootstrap debian-archive-keyring rsync
	@echo 'Collecting Debian in $(@D)$(if $(AS_ROOT), (this needs root: sudo))'
	@mkdir -p $(@D)
	$(Q)$(AS_ROOT) mk/scripts/bootstrap-debian $(SUITE_$*) $(@D)/root make,sudo
	@touch $@

# Its kernel has no Landlock, which some other scenarios look for.
test-debian11: $(DISTROS)/debian11/.ready ## the same on Debian 11, and two scenarios on Linux 5.10
	$(Q)$(call in_root,debian11) make --keep-going test-fabric test-vm $(STRICT) CASES='$(DISTRO_CASES)' \
		SCENARIOS='kernel virtual-function'

test-rpm: $(DISTROS)/debian11/.ready ## install the RPM over a stand-in for stock's, and go back
	$(Q)$(call in_root,debian11) mk/scripts/install-packages $(BUILD_PACKAGES) $(PACKAGE_TOOLS) rpm systemd
	$(Q)$(call in_root,debian11,--discard) bash tests/platforms/rpm.sh

test-no-apt: $(DISTROS)/debian11/.ready ## run the demo on a system without apt
	$(Q)$(call in_root,debian11) make deps-test
	$(Q)$(call in_root,debian11,--discard) bash tests/platforms/no-apt.sh

DEBIAN13_TARGETS ?= demo test test-vm
test-debian13: $(DISTROS)/debian13/.ready ## on Debian 13: the package, then demo, test and test-vm
	$(Q)$(call in_root,debian13) make deps-test deps-vm deb $(STRICT)
	$(Q)$(call in_root,debian13,--discard) bash tests/platforms/installed.sh $(DEBIAN13_TARGETS) \
		CASES='$(CASES)' SCENARIOS='$(SCENARIOS)'

# Their files belong to root.
.PHONY: clean-roots
clean: clean-roots
clean-roots:
	$(foreach root,$(wildcard $(BUILD)/distros/debian*),$(AS_ROOT) rm -rf --one-file-system $(root);)
