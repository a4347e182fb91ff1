/* The options that concern this provider, in the units that it works in. */
#ifndef IBACMP_SETTINGS_H
#define IBACMP_SETTINGS_H

#include "common.h"

enum service_routing {
	SERVICE_ROUTING_NO,
	SERVICE_ROUTING_YES,
	SERVICE_ROUTING_AUTO,
	SERVICE_ROUTING_LIST,
};

enum route_preload {
	ROUTE_PRELOAD_NONE,
	ROUTE_PRELOAD_FILE,
	ROUTE_PRELOAD_SA,
};

struct settings {
	int64_t timeout_ms;
	int64_t absence_life_ms;
	int64_t recheck_ms;
	int64_t address_life_ms; /* or FOREVER */
	int64_t path_life_ms;	 /* likewise */
	uint32_t retries;
	uint32_t resolve_depth;
	uint32_t send_depth;
	uint32_t recv_depth;
	bool uses_tables;
	bool routes_from_peers; /* route_prot acm */
	bool local_loopback;
	bool preload_hosts;
	enum route_preload route_preload;
	enum service_routing service_routing;
	enum ibv_mtu min_mtu;
	enum ibv_rate min_rate;
};

extern struct settings settings;

void settings_load(void);
/* False if service_id_routing says that this id gets the same paths as no id. */
bool settings_route_by(__be64 service_id);

#endif
