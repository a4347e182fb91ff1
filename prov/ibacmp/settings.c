/* Reads the options once: the daemon starts a new worker when they change. */
#include "settings.h"

enum {
	AUTO_RESOLVE_DEPTH = 32,
	AUTO_SEND_DEPTH = 64,
	AUTO_RECV_DEPTH = 1024,
	MAX_SEND_DEPTH = 1024,
	MAX_DEPTH = 16384,
	SECOND_MS = 1000,
	MINUTE_MS = 60 * SECOND_MS,
};

struct settings settings;

static struct service_range {
	uint64_t first, last;
} * service_ranges;
static size_t service_range_count;

static bool option_is(const char *name, const char *choice)
{
	return !strcmp(acm_option_text(name), choice);
}

static uint32_t option_depth(const char *name, uint32_t automatic, uint32_t limit)
{
	const int64_t depth = acm_option_number(name);

	return depth > 0 ? (uint32_t)MIN(depth, limit) : automatic;
}

static int64_t option_period_ms(const char *name, int64_t unit_ms)
{
	const int64_t units = acm_option_number(name);

	return units < 0 ? FOREVER : MIN(units, INT32_MAX) * unit_ms;
}

/* The daemon gives a list as `0xFIRST-0xLAST 0xFIRST-0xLAST ...`. */
static void service_ranges_read(const char *text)
{
	service_range_count = 0;
	for (char *end; strchr(text, '-'); text = end) {
		struct service_range range = {.first = strtoull(text, &end, 0)};

		range.last = strtoull(end + 1, &end, 0);
		service_ranges =
			must(reallocarray(service_ranges, service_range_count + 1, sizeof(range)));
		service_ranges[service_range_count++] = range;
	}
}

bool settings_route_by(__be64 service_id)
{
	const uint64_t id = be64toh(service_id);

	ARRAY_FOREACH(range, service_ranges, service_range_count)
		if (id >= range->first && id <= range->last)
			return true;
	return settings.service_routing == SERVICE_ROUTING_YES ||
	       settings.service_routing == SERVICE_ROUTING_AUTO;
}

void settings_load(void)
{
	const int64_t address_life = option_period_ms("addr_timeout", MINUTE_MS);
	const int64_t route_life = option_period_ms("route_timeout", MINUTE_MS);

	service_ranges_read(acm_option_text("service_id_routing"));
	settings = (struct settings){
		.timeout_ms = acm_option_number("timeout"),
		.absence_life_ms = acm_option_number("failure_timeout"),
		.recheck_ms = option_period_ms("sa_recheck", SECOND_MS),
		.address_life_ms = address_life,
		.path_life_ms = MIN(address_life, route_life),
		.retries = (uint32_t)acm_option_number("retries"),
		.resolve_depth = option_depth("resolve_depth", AUTO_RESOLVE_DEPTH, MAX_DEPTH),
		.send_depth = option_depth("send_depth", AUTO_SEND_DEPTH, MAX_SEND_DEPTH),
		.recv_depth = option_depth("recv_depth", AUTO_RECV_DEPTH, MAX_DEPTH),
		.uses_tables = acm_option_number("sa_tables") && address_life && route_life,
		.routes_from_peers = option_is("route_prot", "acm"),
		.local_loopback = option_is("loopback_prot", "local"),
		.preload_hosts = option_is("addr_preload", "acm_hosts"),
		.service_routing = service_range_count ? SERVICE_ROUTING_LIST
						       : (enum service_routing)acm_option_number(
								 "service_id_routing"),
		.min_mtu = acm_convert_mtu((int)acm_option_number("min_mtu")),
		.min_rate = acm_convert_rate((int)acm_option_number("min_rate")),
	};
	if (option_is("route_preload", "sa"))
		settings.route_preload = ROUTE_PRELOAD_SA;
	else if (!option_is("route_preload", "none"))
		settings.route_preload = ROUTE_PRELOAD_FILE;
}
