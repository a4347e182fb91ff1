UNIT_SOURCES_broker := broker/base/events.c broker/base/log.c broker/workers/lease.c \
	$(addprefix broker/clients/,client_codec.c inbox.c kernel_codec.c stall_guard.c) \
	$(addprefix broker/resolve/,quota.c refusal.c user.c)
UNIT_LIBRARIES_broker := libnl-3.0
