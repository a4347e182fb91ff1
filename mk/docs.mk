.PHONY: test-docs
test-docs: ## check that the manuals format cleanly and cover every flag, command and option
	@mk/scripts/install-packages $(BUILD_PACKAGES) python3 groff-base
	+@$(SUBMAKE) $(PROGRAMS)
	$(Q)tests/docs/run $(BUILD)

# Slurm's packages would start its services.
$(BUILD)/slurm/plugins:
	@mk/scripts/install-packages --unpack $(@D) slurmctld slurmd slurm-client slurm-wlm-basic-plugins \
		libhwloc15 libnuma1
	@ln -sr $(@D)/usr/lib/*/slurm-wlm $@

.PHONY: test-recipes
test-recipes: deps-test ## run the recipes of docs/sites.md with Debian 12's Slurm and Ansible
	@mk/scripts/install-packages ansible-core
	+@$(SUBMAKE) all fabric-tools $(BUILD)/slurm/plugins
	@$(IN_BED) tests/fabric/run --folder recipes $(CASES)
