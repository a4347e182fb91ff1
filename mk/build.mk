# The product: six programs and the default provider.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# One archive, from which each program takes what it calls.
IPC_SOURCES := $(wildcard ipc/*.c ipc/lib/*.c ipc/options/*.c broker/config/*.c)
BROKER_SOURCES := $(wildcard $(addsuffix /*.c,broker \
	$(addprefix broker/,start admin clients resolve workers host base))) \
	broker/monitor/transport.c broker/reader/file_list.c
MONITOR_SOURCES := $(wildcard broker/monitor/*.c)
READER_SOURCES := $(wildcard broker/reader/*.c)
WORKER_SOURCES := $(wildcard worker/*.c worker/*/*.c)
# The part that tests can run inside their own process.
WORKER_CORE := $(filter-out $(addprefix worker/,main.c base/worker.c api/loader.c preload/% sandbox/%),\
	$(WORKER_SOURCES))
ACME_SOURCES := $(wildcard broker/tools/*.c broker/tools/ib_acme/*.c)
CTL_SOURCES := $(wildcard broker/tools/*.c broker/tools/ibacmctl/*.c)
IBACMP_SOURCES := $(wildcard prov/ibacmp/*.c prov/ibacmp/*/*.c)
PRODUCT_SOURCES := $(sort $(IPC_SOURCES) $(BROKER_SOURCES) $(MONITOR_SOURCES) $(READER_SOURCES) \
	$(WORKER_SOURCES) $(ACME_SOURCES) $(CTL_SOURCES) $(IBACMP_SOURCES) $(wildcard prov/*/*.c))

IPC_LIBRARY := $(BUILD)/obj/libipc.a
PROGRAMS := $(addprefix $(BUILD)/,ibacm ibacm-monitor ibacm-reader ibacm-worker ibacmctl ib_acme)
DEFAULT_PROVIDER := $(BUILD)/prov/libibacmp.so

BROKER_LIBRARIES := libibverbs libcap-ng libseccomp libnl-route-3.0
MONITOR_LIBRARIES := libibumad libcap-ng libseccomp
WORKER_LIBRARIES := libibverbs libseccomp

.PHONY: all FORCE
all: $(PROGRAMS) $(DEFAULT_PROVIDER) ## build the daemon, its tools and the default provider

# Rewritten only when a value changes, so that `make install prefix=...` rebuilds what it must.
from_sbindir = $$(realpath -ms --relative-to='$(sbindir)' '$(1)')
$(BUILD)/build-config.h: FORCE
	@mkdir -p $(@D)
	@printf '#define %s "%s"\n' IBACM_VERSION '$(VERSION)' \
		IBACM_CONFIG_DIR '$(sysconfdir)/rdma' \
		IBACM_PROVIDER_DIR '$(libdir)/ibacm' \
		IBACM_PROVIDERS_FROM_SBIN "$(call from_sbindir,$(libdir)/ibacm)" \
		IBACM_PROGRAMS_FROM_SBIN "$(call from_sbindir,$(libexecdir)/ibacm)" >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(HARDENING) $(CODE) $(CFLAGS) -MMD -MP -c -o $@ $<
# Workers run as another user, so the mode must not depend on the builder's umask.
link = $(CC) $(CFLAGS) $(LINK_HARDENING) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(1) && chmod 755 $@

$(BUILD)/obj/prov/%.o: prov/%.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(PROVIDER_INCLUDES) -fvisibility=hidden

$(BUILD)/obj/%.o: %.c | $(BUILD)/build-config.h
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(INCLUDES)

$(IPC_LIBRARY): $(call objects,$(IPC_SOURCES))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/ibacm: $(call objects,$(BROKER_SOURCES)) $(IPC_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(call link,-pie $(call library_links,$(BROKER_LIBRARIES)) -lrt -ldl)

$(BUILD)/ibacm-monitor: $(call objects,$(MONITOR_SOURCES))
	$(call say,LINK,$@)
	$(Q)$(call link,-pie -pthread $(call library_links,$(MONITOR_LIBRARIES)))

$(BUILD)/ibacm-reader: $(call objects,$(READER_SOURCES)) $(IPC_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(call link,-pie $(call library_links,libseccomp))

$(BUILD)/ibacm-worker: $(call objects,$(WORKER_SOURCES)) $(IPC_LIBRARY) worker/api/exports.list
	$(call say,LINK,$@)
	$(Q)$(call link,-pie -pthread -Xlinker --dynamic-list=worker/api/exports.list \
		$(call library_links,$(WORKER_LIBRARIES)) -ldl)

$(BUILD)/ib_acme: $(call objects,$(ACME_SOURCES)) $(IPC_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(call link,-pie $(call library_links,libibverbs))

$(BUILD)/ibacmctl: $(call objects,$(CTL_SOURCES)) $(IPC_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(call link,-pie $(call library_links,$(CTL_LIBRARIES)))

$(DEFAULT_PROVIDER): $(call objects,$(IBACMP_SOURCES))
	$(call say,LINK,$@)
	@mkdir -p $(@D) && chmod 755 $(@D)
	$(Q)$(call link,-shared $(call library_links,libibverbs))

-include $(patsubst %.o,%.d,$(call objects,$(PRODUCT_SOURCES)))
