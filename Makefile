# `make help` lists the targets. Each subject has its rules in mk/.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

include mk/config.mk mk/build.mk
include $(filter-out mk/config.mk mk/build.mk,$(sort $(wildcard mk/*.mk)))

.PHONY: clean help
clean: ## remove everything that was built
	rm -rf $(BUILD)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile mk/*.mk | sort | \
		awk -F'|' '{ printf "  %-14s %s\n", $$1, $$2 }'
