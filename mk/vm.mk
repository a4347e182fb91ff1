# The guest: Debian's kernel under QEMU, with software InfiniBand adapters.
VM := $(BUILD)/vm
# What it takes to make the guest, and what runs in it.
GUEST_TOOLS := cpio kmod xz-utils libelf1
GUEST_PACKAGES := busybox-static kmod iproute2 util-linux ibverbs-providers ibverbs-utils \
	infiniband-diags rdmacm-utils librdmacm-dev libwrap0 libsystemd0
VM_PACKAGES := qemu-system-x86 $(GUEST_TOOLS) $(GUEST_PACKAGES)
VM_TOOLS := $(patsubst tests/vm/tools/%.c,$(VM)/bin/%,$(wildcard tests/vm/tools/*.c))

$(VM)/kernel/release:
	@echo "Unpacking, not installing, Debian's kernel into $(@D)"
	$(Q)tests/vm/fetch-kernel $(@D)

# Kbuild writes beside the sources and takes this make's variables for its own: give it neither.
$(VM)/softib.ko: $(wildcard tests/vm/softib/*) $(VM)/kernel/release
	$(call say,KBUILD,$@)
	$(Q)mkdir -p $(VM)/softib && cp -p tests/vm/softib/* $(VM)/softib
	$(Q)sources=$(abspath $(VM))/kernel/tree/usr/src; \
	env -i PATH="$$PATH" make -s -C "$$sources/linux-headers-$$(cat $(VM)/kernel/release)" \
		-f "$$sources"/linux-headers-*-common/Makefile M=$(abspath $(VM))/softib \
		CROSS_COMPILE=$(CROSS_COMPILE) CONFIG_DEBUG_INFO_BTF_MODULES= modules
	$(Q)$(CROSS_COMPILE)strip --strip-debug -o $@ $(VM)/softib/softib.ko

$(VM)/initramfs: tests/vm/make-initramfs tests/vm/guest-init $(VM)/softib.ko
	$(Q)tests/vm/make-initramfs $(VM)/kernel $(VM)/softib.ko $(wildcard $(BUILD)/root)/bin/busybox $@

.PHONY: deps-vm guest guest-parts
deps-vm: deps
	$(Q)mk/scripts/install-packages $(VM_PACKAGES)

guest-parts: $(VM)/initramfs $(BUILD)/stock/.unpacked

guest: deps-vm
	+@$(SUBMAKE) guest-parts

VM_LINK := -Wl,--as-needed -lrdmacm -libverbs
# Static, since loading libraries is what makes a program slow to start under emulation.
$(VM)/bin/ask: VM_LINK := -static
$(VM)/bin/%: tests/vm/tools/%.c $(wildcard include/*/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -Iinclude -o $@ $< $(VM_LINK)

$(VM)/librecorder.so: tests/vm/providers/recorder.c $(wildcard include/*/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -Iinclude -fPIC -shared -o $@ $<

# Other makefiles add to test-vm-parts what only some scenarios need.
.PHONY: test-vm test-vm-parts scenario-parts
scenario-parts: all test-providers guest-parts $(VM_TOOLS)
test-vm-parts: scenario-parts $(VM)/librecorder.so

test-vm: deps-vm ## run the tests on a real kernel in a guest; SCENARIOS="..." picks some
	+@$(SUBMAKE) test-vm-parts
	$(Q)BUILD=$(BUILD) tests/vm/run $(SCENARIOS)

# ---- Programs that others wrote ----

# Some of these would start services, so they are only unpacked. Their other libraries are installed.
PROGRAM_PACKAGES := python3-pyverbs perftest libfabric-bin libfabric1 libpsm-infinipath1 libpsm2-2 \
	nfs-kernel-server nfs-common nvme-cli libnvme1
PROGRAM_LIBRARIES := libpython3.11 libpci3 libatomic1 libtirpc3 libdbus-1-3 libssl3

# rdma-core's runner would load all of its tests, which is slow under emulation.
$(VM)/programs/.unpacked:
	@mk/scripts/install-packages --unpack $(@D) $(PROGRAM_PACKAGES)
	$(Q)cd $(@D) && ln -sf ../libpsm1/libpsm_infinipath.so.1.16 \
		usr/lib/x86_64-linux-gnu/libpsm_infinipath.so.1
	$(Q)cd $(@D)/usr/share/doc/rdma-core/tests && gunzip -f ./*.gz && \
		find . -name 'test_*.py' ! -name test_rdmacm.py -delete && /usr/bin/python3 -m compileall -q .
	@touch $@

.PHONY: test-programs
test-programs: deps-vm ## run real RDMA programs in the guest, with no daemon and with ours
	$(Q)mk/scripts/install-packages python3 $(PROGRAM_LIBRARIES)
	+@$(SUBMAKE) scenario-parts $(VM)/programs/.unpacked
	$(Q)BUILD=$(BUILD) SUITE=programs tests/vm/run $(SCENARIOS)
