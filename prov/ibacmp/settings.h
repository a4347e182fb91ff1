/* The options that concern this provider, in the units that it works in. */
#ifndef IBACMP_SETTINGS_H
#define IBACMP_SETTINGS_H

#include "common.h"

enum service_routing {
	SERVICE_ROUTING_AUTO,
	SERVICE_ROUTING_YES,
	SERVICE_ROUTING_NO,
};

enum route_preload {
	ROUTE_PRELOAD_NONE,
	ROUTE_PRELOAD_FILE,
	ROUTE_PRELOAD_SA,
};

struct settings {
	uint64_t timeout_ms;
	uint32_t retries;
	uint32_t resolve_depth;
	uint32_t send_depth;
	uint32_t recv_depth;
	uint64_t address_life_ms; /* or FOREVER */
	uint64_t path_life_ms;	  /* likewise */
	bool has_route_timeout;
	bool routes_from_peers; /* route_prot acm */
	bool local_loopback;
	bool preload_hosts;
	enum route_preload route_preload;
	enum service_routing service_routing;
	enum ibv_mtu min_mtu;
	enum ibv_rate min_rate;
	uint64_t loaded_ms;
};

extern struct settings settings;

void settings_load(void);

#endif
