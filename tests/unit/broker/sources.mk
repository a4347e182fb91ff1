UNIT_SOURCES_broker := broker/events.c broker/log.c \
	$(addprefix broker/clients/,client_codec.c inbox.c kernel_codec.c lease.c \
	quota.c refusal.c stall_guard.c user.c)
UNIT_LIBRARIES_broker := libnl-3.0
