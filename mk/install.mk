# `make install` and `make uninstall`, from one list. Neither touches /etc/rdma or a running service.
systemdsystemunitdir ?= $(prefix)/lib/systemd/system
sysusersdir ?= $(prefix)/lib/sysusers.d
completionsdir ?= $(datarootdir)/bash-completion/completions
selinuxdir ?= $(datarootdir)/selinux
INSTALL ?= install

MANUALS := $(wildcard docs/man/*.[1578])
PUBLIC_HEADERS := $(wildcard include/infiniband/*.h)
SERVICES = $(BUILD)/ibacm.service $(BUILD)/ibacm-metrics.service
LOGROTATE_FILE = $(sysconfdir)/logrotate.d/ibacm

# Each entry is mode:source:destination.
into = $(foreach file,$(2),$(1):$(file):$(3)/$(notdir $(file)))
INSTALLED = \
	$(call into,755,$(BUILD)/ibacm $(BUILD)/ibacmctl,$(sbindir)) \
	$(call into,755,$(BUILD)/ib_acme,$(bindir)) \
	$(call into,755,$(addprefix $(BUILD)/ibacm-,monitor reader worker),$(libexecdir)/ibacm) \
	$(call into,644,$(DEFAULT_PROVIDER),$(libdir)/ibacm) \
	$(call into,644,$(PUBLIC_HEADERS),$(includedir)/infiniband) \
	$(call into,644,$(SERVICES) etc/ibacm.socket etc/ibacm-metrics.timer,$(systemdsystemunitdir)) \
	$(call into,644,etc/ibacm-alerts.yml,$(datarootdir)/ibacm) \
	$(call into,644,$(wildcard README.md docs/*.md),$(docdir)) \
	$(foreach page,$(MANUALS),$(call into,644,$(page),$(mandir)/man$(subst .,,$(suffix $(page))))) \
	$(foreach name,ibacm ibacmctl ib_acme,644:etc/ibacm.bash:$(completionsdir)/$(name)) \
	644:etc/ibacm.sysusers:$(sysusersdir)/ibacm.conf
INSTALLED_POLICY = \
	$(call into,644,$(POLICY),$(selinuxdir)/packages) \
	$(call into,644,selinux/ibacm_privsep.if,$(selinuxdir)/devel/include/contrib) \
	$(call into,755,$(BUILD)/selinux-module,$(libexecdir)/ibacm)
field = $(word $(1),$(subst :, ,$(2)))

define newline


endef

$(SERVICES): $(BUILD)/%: etc/%.in
$(BUILD)/selinux-module: selinux/selinux-module.in
$(SERVICES) $(BUILD)/selinux-module: FORCE
	@mkdir -p $(@D)
	@sed $(foreach name,sbindir libexecdir selinuxdir,-e 's|@$(name)@|$($(name))|') \
		$(filter %.in,$^) >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

# install(1) replaces a file rather than writing into it, which a running daemon depends on.
install_entry = $(INSTALL) -D -m $(call field,1,$(1)) $(call field,2,$(1)) \
	'$(DESTDIR)$(call field,3,$(1))'

.PHONY: install install-selinux uninstall
install: all $(SERVICES) ## install under prefix (/usr), and under DESTDIR if that is set
	$(foreach entry,$(INSTALLED),$(Q)$(call install_entry,$(entry))$(newline))
	$(Q)[ -e '$(DESTDIR)$(LOGROTATE_FILE)' ] || \
		$(call install_entry,644:etc/ibacm.logrotate:$(LOGROTATE_FILE))
ifeq ($(DESTDIR),)
	@echo 'Installed. To create its two users and start the service:'
	@echo '  systemd-sysusers && systemctl daemon-reload && systemctl enable --now ibacm'
endif

install-selinux: selinux $(BUILD)/selinux-module ## install the SELinux module and its loader
	$(foreach entry,$(INSTALLED_POLICY),$(Q)$(call install_entry,$(entry))$(newline))
ifeq ($(DESTDIR),)
	@echo 'Installed. To add it to the policy: $(libexecdir)/ibacm/selinux-module load'
endif

# A vendor's provider, and a logrotate file that was edited, stay.
uninstall: ## remove what install and install-selinux put there
	$(Q)rm -f $(foreach entry,$(INSTALLED) $(INSTALLED_POLICY),'$(DESTDIR)$(call field,3,$(entry))')
	$(Q)! cmp -s etc/ibacm.logrotate '$(DESTDIR)$(LOGROTATE_FILE)' || rm '$(DESTDIR)$(LOGROTATE_FILE)'
	$(Q)for folder in $(libexecdir)/ibacm $(libdir)/ibacm $(datarootdir)/ibacm $(docdir); do \
		[ ! -d '$(DESTDIR)'$$folder ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)'$$folder; \
	done
