# The policy module, built with the headers of the host's own policy.
SELINUX_PACKAGES := selinux-policy-dev
SELINUX_MAKEFILE ?= /usr/share/selinux/devel/Makefile
POLICY := $(BUILD)/selinux/ibacm_privsep.pp

.PHONY: selinux
selinux: $(POLICY) ## build the SELinux module

# The policy's makefile builds in the folder of the sources, so it gets a copy of them.
$(POLICY): $(wildcard selinux/ibacm_privsep.*)
	@[ -e $(SELINUX_MAKEFILE) ] || mk/scripts/install-packages $(SELINUX_PACKAGES)
	$(call say,POLICY,$@)
	$(Q)rm -rf $(@D) && mkdir -p $(@D) && cp $^ $(@D)
	$(Q)env -u MAKEFLAGS make -C $(@D) -f $(SELINUX_MAKEFILE) $(@F) >$(@D)/log 2>&1 || \
		{ cat $(@D)/log >&2; exit 1; }
