# mock_host.c stands in for the broker and the verbs library. The fuzz targets use it too.
WORKER_CORE := $(filter-out $(addprefix worker/,main.c worker.c stand_ins.c files.c loader.c \
	sandbox.c landlock.c syscall_filter.c),$(WORKER_SOURCES))
UNIT_SOURCES_worker := $(WORKER_CORE) worker/syscall_filter.c tests/providers/acts.c
UNIT_LIBRARIES_worker := libseccomp
