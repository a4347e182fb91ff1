UNIT_SOURCES_worker := $(WORKER_CORE) worker/sandbox/syscall_filter.c tests/providers/acts.c
UNIT_LIBRARIES_worker := libseccomp
