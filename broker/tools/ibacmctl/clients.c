/* `ibacmctl clients`: who is asking, the busiest first. */
#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/table.h"

static const struct column columns[] = {
	{"USER", "/user"},
	{">CONNECTIONS", "/connections"},
	{">REFUSED", "/connections_refused"},
	{">WAITING", "/requests_in_flight"},
	{">REQUESTS", "/requests"},
	{">FAILED", "/failures"},
};

static int busiest_first(const void *left, const void *right)
{
	const struct admin_client *a = left, *b = right;

	if (a->requests != b->requests)
		return a->requests > b->requests ? -1 : 1;
	return memcmp(&a->user, &b->user, sizeof(a->user));
}

enum outcome command_clients(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = daemon_report(ADMIN_CLIENTS);
	json_object *result = json_new(), *list = json_add_array(result, "clients");

	if (report.clients)
		qsort(report.clients, report.client_count, sizeof(*report.clients), busiest_first);
	ARRAY_FOREACH(client, report.clients, report.client_count) {
		json_object *object = json_add_object(list, NULL);

		json_add_user(object, &client->user);
		json_add(object, "connections", as_number(client->connections));
		json_add(object, "connections_refused", as_number(client->connections_refused));
		json_add(object, "requests_in_flight", as_number(client->requests_in_flight));
		json_add(object, "requests", as_number(client->requests));
		json_add(object, "failures", as_number(client->failures));
	}
	table_print(TABLE_VIEW(columns), list);
	return output_finish(result, OUTCOME_OK);
}
