# Linters on everything, and the strict type check on the product. FILES=... narrows a run.
FILES ?= $(shell find .ci mk broker worker prov ipc include tests etc selinux -type f 2>/dev/null)
LINT_C = $(filter %.c %.h,$(FILES))
# The guest's kernel module needs the kernel's own flags; its build turns warnings into errors.
TIDY_C = $(filter-out tests/vm/softib/%,$(filter %.c,$(FILES)))
with_interpreter = $(shell awk 'FNR == 1 && /^\043!.*$(1)/ { print FILENAME } { nextfile }' $(FILES))
LINT_SHELL = $(sort $(filter %.sh,$(FILES)) $(call with_interpreter,sh))
LINT_PYTHON = $(sort $(filter %.py,$(FILES)) $(call with_interpreter,python))
each = printf '%s\n' $(1) | xargs -r -P "$$(nproc)"

.PHONY: lint lint-calls lint-texts lint-format lint-types lint-tidy lint-scripts format
lint: lint-format lint-types lint-tidy lint-scripts lint-calls lint-texts ## run the linters and the strict type check

lint-format:
	@$(call each,$(LINT_C)) clang-format --dry-run --Werror

lint-types: $(BUILD)/build-config.h
	@for compiler in gcc clang; do \
		$(call each,$(filter $(PRODUCT_SOURCES),$(FILES))) -n 1 $$compiler $(LANGUAGE) \
			$(WARNINGS) -Werror $(HARDENING) -O2 $(INCLUDES) -S -o /dev/null || exit; \
	done

lint-tidy: $(BUILD)/build-config.h
	@$(call each,$(TIDY_C)) -I{} mk/scripts/tidy {} -- $(LANGUAGE) $(INCLUDES)

lint-calls: $(call objects,$(BROKER_SOURCES) $(WORKER_SOURCES) $(IBACMP_SOURCES))
	@mk/scripts/check-calls $(BUILD)/obj $(BROKER_SOURCES)
	@mk/scripts/check-calls $(BUILD)/obj $(WORKER_SOURCES)
	@mk/scripts/check-calls $(BUILD)/obj $(IBACMP_SOURCES)

lint-texts: $(BUILD)/build-config.h
	@mk/scripts/check-texts $(filter %/message.c,$(IPC_SOURCES)) $(LANGUAGE) $(INCLUDES)

lint-scripts:
	@$(call each,$(LINT_SHELL)) shellcheck -x -P SCRIPTDIR
	@$(call each,$(LINT_PYTHON)) pyflakes3

format: ## lay out the C files as the linter wants them
	@$(call each,$(LINT_C)) clang-format -i
