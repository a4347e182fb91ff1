FUZZ_SOURCES_provider := $(IBACMP_SOURCES) worker/path_record.c \
	$(addprefix tests/unit/ibacmp/,host.c subnet.c verbs.c)
