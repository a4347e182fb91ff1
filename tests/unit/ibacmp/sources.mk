UNIT_SOURCES_ibacmp := $(IBACMP_SOURCES) worker/api/path_record.c
