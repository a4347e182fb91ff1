UNIT_SOURCES_answering := broker/events.c broker/workers/heartbeat.c \
	$(addprefix broker/host/,host.c neighbour.c) \
	$(addprefix broker/clients/,lease.c placement.c quota.c refusal.c request.c source.c totals.c user.c)
UNIT_LIBRARIES_answering := libnl-3.0
