UNIT_SOURCES_reconciler := $(addprefix broker/,adapter.c binding.c host.c lease.c lifecycle.c \
	log.c names.c pinned_path.c)
