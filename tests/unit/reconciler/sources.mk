UNIT_SOURCES_reconciler := $(addprefix broker/,host/adapter.c workers/binding.c host/host.c clients/lease.c workers/reconcile.c \
	log.c host/names.c pinned_path.c)
