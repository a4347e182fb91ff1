UNIT_SOURCES_ibacmp := $(IBACMP_SOURCES) worker/path_record.c
