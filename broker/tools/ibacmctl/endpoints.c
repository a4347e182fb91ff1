/* `ibacmctl endpoints`: each device, port and partition, with its addresses and counters. */
#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/table.h"

static const struct column columns[] = {
	{"DEVICE", "/endpoint/device"},
	{">PORT", "/endpoint/port"},
	{"PKEY", "/endpoint/pkey"},
	{"PROVIDER", "/endpoint/provider"},
	{"STATE", "/state"},
	{">RESOLVES", "/endpoint/counters/resolves"},
	{">ERRORS", "/endpoint/counters/errors"},
	{"INTERFACE", "/address/interface"},
	{"ADDRESS", "/address/address"},
};

/* One row for each address, and every row whole, so that grep finds an address's endpoint. */
static void add_endpoint(json_object *object, struct table_view *table,
			 const struct endpoint_report *endpoint)
{
	json_object *row = json_new(), *addresses;

	describe_endpoint((struct record){.json = object}, &endpoint->about);
	addresses = json_add_array(object, "addresses");
	json_add(row, "endpoint", json_object_get(object));
	json_add(row, "state", as_text(endpoint->about.id ? "open" : "closed"));
	if (!endpoint->address_count)
		table_add_row(table, row);
	ARRAY_FOREACH(address, endpoint->addresses, endpoint->address_count) {
		json_object *item = json_add_object(addresses, NULL);

		json_add(item, "address", as_text(address->text));
		json_add(item, "type", as_text(address_type_name(address->type)));
		json_add(item, "interface", as_text(address->interface));
		json_add(row, "address", json_object_get(item));
		table_add_row(table, row);
	}
	json_object_put(row);
}

enum outcome command_endpoints(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = daemon_report(ADMIN_STATUS);
	json_object *result = json_new(), *list = json_add_array(result, "endpoints");
	struct table_view table = TABLE_VIEW(columns);

	ARRAY_FOREACH(endpoint, report.endpoints, report.endpoint_count)
		add_endpoint(json_add_object(list, NULL), &table, endpoint);
	table_print(table, NULL);
	ARRAY_FOREACH(endpoint, report.endpoints, report.endpoint_count)
		if (endpoint->about.problem[0])
			output_line("  %s port %u pkey 0x%04x is not served: %s",
				    endpoint->about.device, endpoint->about.port,
				    endpoint->about.pkey, endpoint->about.problem);
	if (!report.endpoint_count)
		output_line("There are no endpoints; `ibacmctl status` says why.");
	return output_finish(result, OUTCOME_OK);
}
