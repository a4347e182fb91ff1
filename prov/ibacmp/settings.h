/* The options that concern this provider, in the units that it works in. */
#ifndef IBACMP_SETTINGS_H
#define IBACMP_SETTINGS_H

#include "common.h"

/* As acm_option_number() gives them. */
enum choice {
	CHOICE_NO,
	CHOICE_YES,
	CHOICE_AUTO,
};

enum route_preload {
	ROUTE_PRELOAD_NONE,
	ROUTE_PRELOAD_FILE,
	ROUTE_PRELOAD_SA,
};

struct settings {
	uint64_t timeout_ms;
	uint64_t client_wait_ms;
	uint64_t failure_life_ms;
	uint32_t retries;
	uint32_t resolve_depth;
	uint32_t send_depth;
	uint32_t recv_depth;
	uint64_t address_life_ms; /* or FOREVER */
	uint64_t path_life_ms;	  /* likewise */
	bool uses_tables;
	bool routes_from_peers; /* route_prot acm */
	bool local_loopback;
	bool preload_hosts;
	enum route_preload route_preload;
	enum choice service_routing;
	enum choice notices;
	enum ibv_mtu min_mtu;
	enum ibv_rate min_rate;
	uint64_t loaded_ms;
};

extern struct settings settings;

void settings_load(void);

#endif
