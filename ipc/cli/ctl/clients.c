/* `ibacmctl clients`: who is asking, the busiest first. */
#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/grid.h"
#include "ipc/cli/ctl/users.h"

static int busiest_first(const void *left, const void *right)
{
	const struct admin_client *a = left, *b = right;

	if (a->requests != b->requests)
		return a->requests > b->requests ? -1 : 1;
	return memcmp(&a->user, &b->user, sizeof(a->user));
}

static void print_clients(const struct report *report)
{
	struct grid grid;

	grid_open(&grid, "USER >CONNECTIONS >REFUSED >WAITING >REQUESTS >FAILED");
	ARRAY_FOREACH(client, report->clients, report->client_count) {
		grid_add(&grid, "%s", user_text(&client->user));
		grid_add_number(&grid, client->connections, client->user.kind != ADMIN_USER_KERNEL);
		grid_add_number(&grid, client->connections_refused,
				client->user.kind != ADMIN_USER_KERNEL);
		grid_add_number(&grid, client->requests_in_flight, true);
		grid_add_number(&grid, client->requests, true);
		grid_add_number(&grid, client->failures, true);
	}
	grid_close(&grid, stdout);
}

enum outcome command_clients(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	json_object *result, *list;

	daemon_report(ADMIN_CLIENTS, &report);
	if (report.clients)
		qsort(report.clients, report.client_count, sizeof(*report.clients), busiest_first);
	if (!output_is_json) {
		print_clients(&report);
		return OUTCOME_OK;
	}
	result = json_new();
	list = json_add_array(result, "clients");
	ARRAY_FOREACH(client, report.clients, report.client_count) {
		json_object *object = json_add_object(list, NULL);

		json_add_user(object, &client->user);
		json_add_number(object, "connections", client->connections);
		json_add_number(object, "connections_refused", client->connections_refused);
		json_add_number(object, "requests_in_flight", client->requests_in_flight);
		json_add_number(object, "requests", client->requests);
		json_add_number(object, "failures", client->failures);
	}
	return output_finish(result, OUTCOME_OK);
}
