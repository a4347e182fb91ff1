UNIT_SOURCES_broker := broker/events.c broker/log.c broker/workers/lease.c \
	$(addprefix broker/clients/,client_codec.c inbox.c kernel_codec.c \
	quota.c refusal.c stall_guard.c user.c)
UNIT_LIBRARIES_broker := libnl-3.0
