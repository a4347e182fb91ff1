UNIT_SOURCES_answering := broker/base/events.c $(addprefix broker/workers/,heartbeat.c lease.c neighbours.c) \
	$(addprefix broker/host/,host.c neighbour.c) \
	$(addprefix broker/resolve/,librdmacm.c placement.c quota.c refusal.c request.c source.c \
	totals.c user.c)
UNIT_LIBRARIES_answering := libnl-route-3.0
