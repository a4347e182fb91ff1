# The product on other processors: cross-built against Debian's packages, and run in the guest.
ARCHES ?= arm64 ppc64el
ARCH_SCENARIOS := confinement resolve
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_ppc64el := powerpc64le-linux-gnu
EMULATOR_arm64 := qemu-system-arm
EMULATOR_ppc64el := qemu-system-ppc
FOREIGN_PACKAGES = bash dash coreutils grep sed mawk mount $(GUEST_PACKAGES) \
	$(filter %-dev,$(BUILD_PACKAGES))

arch_build = $(BUILD)/arch/$*
arch_root = $(abspath $(arch_build))/root
with_arch_apt = tests/platforms/with-apt $(arch_build)/apt \
	"$$(. /etc/os-release && echo "$$VERSION_CODENAME")" $*
arch_flags = BUILD=$(arch_build) CROSS_COMPILE=$(TRIPLET_$*)- AR=$(TRIPLET_$*)-ar \
	CC='$(TRIPLET_$*)-gcc --sysroot=$(arch_root)' \
	PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$(arch_root) \
		PKG_CONFIG_LIBDIR=$(arch_root)/usr/lib/$(TRIPLET_$*)/pkgconfig pkg-config'

.PRECIOUS: $(BUILD)/arch/%/root/.unpacked
$(BUILD)/arch/%/root/.unpacked:
	@echo "Unpacking, not installing, Debian's $* packages into $(@D)"
	$(Q)$(with_arch_apt) tests/platforms/unpack-root $(@D) $(FOREIGN_PACKAGES)
	@touch $@

.PHONY: test-arch test-arm64 test-ppc64el
test-arch: $(ARCHES:%=test-%) ## run the confinement and resolve scenarios on ARCHES="arm64 ppc64el"

test-arm64 test-ppc64el: test-%:
	@mk/scripts/install-packages $(BUILD_PACKAGES) $(GUEST_TOOLS) debian-archive-keyring $(EMULATOR_$*) \
		gcc-$(TRIPLET_$*)
	+@$(SUBMAKE) $(arch_build)/root/.unpacked
	+@$(with_arch_apt) $(SUBMAKE) $(arch_flags) $(STRICT) scenario-parts
	$(Q)BUILD=$(arch_build) tests/vm/run $(or $(SCENARIOS),$(ARCH_SCENARIOS))
