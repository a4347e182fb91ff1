FUZZ_SOURCES_provider := $(IBACMP_SOURCES) worker/api/path_record.c \
	$(addprefix tests/unit/ibacmp/,daemon.c sa.c subnet.c verbs.c)
