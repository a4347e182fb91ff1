/* Reads the options once: the daemon starts a new worker when they change. */
#include "settings.h"

enum {
	AUTO_RESOLVE_DEPTH = 32,
	AUTO_SEND_DEPTH = 64,
	AUTO_RECV_DEPTH = 1024,
	MAX_SEND_DEPTH = 1024,
	MAX_DEPTH = 16384,
};

struct settings settings;

static bool option_is(const char *name, const char *choice)
{
	return !strcmp(acm_option_text(name), choice);
}

static uint32_t option_depth(const char *name, uint32_t automatic, uint32_t limit)
{
	const int64_t depth = acm_option_number(name);

	return depth > 0 ? (uint32_t)MIN(depth, limit) : automatic;
}

static uint64_t option_minutes(const char *name)
{
	const int64_t minutes = acm_option_number(name);

	return minutes < 0 ? FOREVER : (uint64_t)MIN(minutes, INT32_MAX) * 60 * 1000;
}

void settings_load(void)
{
	const uint64_t address_life = option_minutes("addr_timeout");
	const uint64_t route_life = option_minutes("route_timeout");

	settings = (struct settings){
		.timeout_ms = (uint64_t)acm_option_number("timeout"),
		.retries = (uint32_t)acm_option_number("retries"),
		.resolve_depth = option_depth("resolve_depth", AUTO_RESOLVE_DEPTH, MAX_DEPTH),
		.send_depth = option_depth("send_depth", AUTO_SEND_DEPTH, MAX_SEND_DEPTH),
		.recv_depth = option_depth("recv_depth", AUTO_RECV_DEPTH, MAX_DEPTH),
		.address_life_ms = address_life,
		.path_life_ms = MIN(address_life, route_life),
		.client_wait_ms = (uint64_t)acm_option_number("client_wait"),
		.failure_life_ms = (uint64_t)acm_option_number("failure_timeout"),
		.uses_tables = acm_option_number("sa_tables") && address_life && route_life,
		.notices = (enum choice)acm_option_number("sa_notices"),
		.service_routing = (enum choice)acm_option_number("service_id_routing"),
		.routes_from_peers = option_is("route_prot", "acm"),
		.local_loopback = option_is("loopback_prot", "local"),
		.preload_hosts = option_is("addr_preload", "acm_hosts"),
		.min_mtu = acm_convert_mtu((int)acm_option_number("min_mtu")),
		.min_rate = acm_convert_rate((int)acm_option_number("min_rate")),
		.loaded_ms = acm_now_ms(),
	};
	if (option_is("route_preload", "sa"))
		settings.route_preload = ROUTE_PRELOAD_SA;
	else if (!option_is("route_preload", "none"))
		settings.route_preload = ROUTE_PRELOAD_FILE;
}
