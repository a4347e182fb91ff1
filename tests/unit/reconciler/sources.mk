UNIT_SOURCES_reconciler := broker/base/events.c broker/base/log.c \
	$(addprefix broker/host/,adapter.c host.c names.c refresh.c) \
	$(addprefix broker/workers/,binding.c heartbeat.c reconcile.c)
