# The guest: Debian's kernel under QEMU, with software InfiniBand adapters.
VM := $(BUILD)/vm
VM_PACKAGES := qemu-system-x86 busybox-static cpio kmod xz-utils libelf1 iproute2 util-linux \
	ibverbs-providers ibverbs-utils infiniband-diags rdmacm-utils librdmacm-dev libwrap0 libsystemd0
VM_TOOLS := $(patsubst tests/vm/tools/%.c,$(VM)/bin/%,$(wildcard tests/vm/tools/*.c))

$(VM)/kernel/release: tests/vm/fetch-kernel
	@echo "Unpacking, not installing, Debian's kernel into $(@D)"
	$(Q)tests/vm/fetch-kernel $(@D)

# Kbuild writes beside the sources and takes this make's variables for its own: give it neither.
$(VM)/softib.ko: $(wildcard tests/vm/softib/*) $(VM)/kernel/release
	$(call say,KBUILD,$@)
	$(Q)mkdir -p $(VM)/softib && cp -p tests/vm/softib/* $(VM)/softib
	$(Q)headers=$(abspath $(VM))/kernel/tree/usr/src/linux-headers-$$(cat $(VM)/kernel/release); \
	env -i PATH="$$PATH" make -s -C "$$headers" -f "$${headers%-amd64}-common/Makefile" \
		M=$(abspath $(VM))/softib CONFIG_DEBUG_INFO_BTF_MODULES= modules
	$(Q)strip --strip-debug -o $@ $(VM)/softib/softib.ko

$(VM)/initramfs: tests/vm/make-initramfs tests/vm/guest-init $(VM)/softib.ko
	$(Q)tests/vm/make-initramfs $(VM)/kernel $(VM)/softib.ko $@

.PHONY: deps-vm guest guest-parts
deps-vm: deps
	$(Q)mk/install-packages $(VM_PACKAGES)

guest-parts: $(VM)/initramfs $(BUILD)/stock/.unpacked

guest: deps-vm
	+@$(SUBMAKE) guest-parts

# Static, since loading libraries is what makes a program slow to start under emulation.
$(VM)/bin/ask: VM_LINK := -static
$(VM)/bin/route-client: VM_LINK := -lrdmacm
$(VM)/bin/%: tests/vm/tools/%.c $(wildcard include/*/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -Iinclude -o $@ $< $(VM_LINK)

$(VM)/librecorder.so: tests/vm/providers/recorder.c $(wildcard include/*/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -Iinclude -fPIC -shared -o $@ $<

.PHONY: test-vm test-vm-parts
test-vm-parts: all test-providers guest-parts $(VM_TOOLS) $(VM)/librecorder.so

test-vm: deps-vm ## run the tests on a real kernel in a guest; SCENARIOS="..." picks some
	+@$(SUBMAKE) test-vm-parts
	$(Q)BUILD=$(BUILD) tests/vm/run $(SCENARIOS)
