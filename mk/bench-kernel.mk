# The route that programs take, counted in instructions under QEMU's -icount.
KERNEL_BENCH_TOOLS := $(addprefix $(BUILD)/bench/,routes responder)

$(BUILD)/bench/routes: BENCH_LINK := -lrdmacm
$(KERNEL_BENCH_TOOLS): $(BUILD)/bench/%: tests/bench/kernel/%.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TEST_FLAGS) -O2 -Iinclude -o $@ $< $(BENCH_LINK)

.PHONY: bench-kernel
bench-kernel: deps-vm ## count the instructions of a program's look-up in the guest
	+@$(SUBMAKE) scenario-parts $(KERNEL_BENCH_TOOLS) $(if $(BASELINE),bench-baseline)
	@$(IN_BED) tests/bench/kernel/run $(BENCH_FLAGS) $(if $(BASELINE),--baseline)
