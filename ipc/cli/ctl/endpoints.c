/* `ibacmctl endpoints`: each device, port and partition, with its addresses and counters. */
#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/grid.h"

const char *address_type_name(uint16_t type)
{
	static const char *const names[] = {
		[ACM_EP_INFO_NAME] = "name",	    [ACM_EP_INFO_ADDRESS_IP] = "ipv4",
		[ACM_EP_INFO_ADDRESS_IP6] = "ipv6", [ACM_EP_INFO_GID] = "gid",
		[ACM_EP_INFO_LID] = "lid",
	};

	return NAME_OF(names, type);
}

void json_add_endpoint_name(json_object *object, const struct admin_endpoint *endpoint)
{
	json_add_text(object, "device", endpoint->device);
	json_add_number(object, "port", endpoint->port);
	json_add_pkey(object, endpoint->pkey);
}

static void json_add_endpoint(json_object *list, const struct endpoint_report *endpoint)
{
	json_object *object = json_add_object(list, NULL), *addresses;

	json_add_endpoint_name(object, &endpoint->about);
	json_add_text(object, "provider", endpoint->about.provider);
	json_add_bool(object, "open", endpoint->about.id);
	json_add_text(object, "problem", endpoint->about.problem);
	json_add_text(object, "multicast", membership_name(endpoint->about.status.join));
	json_add_number_or_null(object, "cached_addresses", endpoint->about.status.addresses,
				endpoint->about.has_status);
	json_add_number_or_null(object, "cached_paths", endpoint->about.status.paths,
				endpoint->about.has_status);
	addresses = json_add_array(object, "addresses");
	ARRAY_FOREACH(address, endpoint->addresses, endpoint->address_count) {
		json_object *item = json_add_object(addresses, NULL);

		json_add_text(item, "address", address->text);
		json_add_text(item, "type", address_type_name(address->type));
		json_add_text(item, "interface", address->interface);
	}
	json_add_counters(object, endpoint->about.counters);
}

/* One row for each address, and every row whole, so that grep finds an address's endpoint. */
static void grid_add_row(struct grid *grid, const struct admin_endpoint *endpoint,
			 const struct admin_address *address)
{
	grid_add(grid, "%s", endpoint->device);
	grid_add_number(grid, endpoint->port, true);
	grid_add(grid, "0x%04x", endpoint->pkey);
	grid_add(grid, "%s", endpoint->provider);
	grid_add(grid, "%s", endpoint->id ? "open" : "closed");
	grid_add_number(grid, endpoint->counters[ACM_CNTR_RESOLVE], true);
	grid_add_number(grid, endpoint->counters[ACM_CNTR_ERROR], true);
	grid_add(grid, "%s", address->interface);
	grid_add(grid, "%s", address->text);
}

static void print_endpoints(const struct report *report)
{
	struct grid grid;

	grid_open(&grid, "DEVICE >PORT PKEY PROVIDER STATE >RESOLVES >ERRORS INTERFACE ADDRESS");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count) {
		if (!endpoint->address_count)
			grid_add_row(&grid, &endpoint->about, &(struct admin_address){0});
		ARRAY_FOREACH(address, endpoint->addresses, endpoint->address_count)
			grid_add_row(&grid, &endpoint->about, address);
	}
	grid_close(&grid, stdout);
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		if (endpoint->about.problem[0])
			output_line("  %s port %u pkey 0x%04x is not served: %s",
				    endpoint->about.device, endpoint->about.port,
				    endpoint->about.pkey, endpoint->about.problem);
	if (!report->endpoint_count)
		output_line("There are no endpoints; `ibacmctl status` says why.");
}

enum outcome command_endpoints(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	json_object *result, *list;

	daemon_report(ADMIN_ENDPOINTS, &report);
	if (!output_is_json)
		print_endpoints(&report);
	result = json_new();
	list = json_add_array(result, "endpoints");
	ARRAY_FOREACH(endpoint, report.endpoints, report.endpoint_count)
		json_add_endpoint(list, endpoint);
	return output_finish(result, OUTCOME_OK);
}
