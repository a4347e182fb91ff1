/* `ibacmctl explain`: makes one look-up, and shows its steps. */
#include "ipc/cli/ctl/diagnosis.h"
#include "ipc/cli/ctl/listing.h"

enum {
	QOS_CLASS_SHIFT = 4
};

static bool is_local_subnet(const struct report *daemon, const uint8_t *gid)
{
	ARRAY_FOREACH(port, daemon->ports, daemon->port_count)
		if (port->lid && !memcmp(&port->gid, gid, sizeof(port->gid.global.subnet_prefix)))
			return true;
	return false;
}

static struct acm_key likeliest_meaning(const struct destination *meanings,
					const struct report *daemon, const char *source)
{
	const struct acm_key *last = &meanings->keys[meanings->key_count - 1];

	if (last->type == ACM_EP_INFO_GID &&
	    (!is_local_subnet(daemon, last->bytes) ||
	     (source && key_parse(source).type == ACM_EP_INFO_ADDRESS_IP6)))
		return meanings->keys[0];
	return *last;
}

/* The endpoint's address that is spelt `word`, or else its first of `type`, or else its first. */
static struct acm_key address_of(const struct endpoint_report *endpoint, const char *word,
				 uint16_t type)
{
	const struct acm_key wanted = key_parse(word ? word : "");
	struct acm_key best = {0};

	ARRAY_FOREACH(address, endpoint->addresses, endpoint->address_count) {
		const struct acm_key key = key_parse(address->text);

		if (key_equal(&key, &wanted))
			return key;
		if (!best.type || (best.type != type && key.type == type))
			best = key;
	}
	return best;
}

static bool has_source(const struct endpoint_report *endpoint, const char *word)
{
	const struct acm_key wanted = key_parse(word), address = address_of(endpoint, word, 0);
	char port[IPC_TEXT_SIZE];

	snprintf(port, sizeof(port), "%s/%u", endpoint->about.device, endpoint->about.port);
	return !strcmp(word, endpoint->about.device) || !strcmp(word, port) ||
	       key_equal(&wanted, &address);
}

static bool is_by_address(const struct explanation *explanation)
{
	return explanation->destination.type == ACM_EP_INFO_NAME ||
	       key_is_ip(&explanation->destination);
}

/* The first that fits the options, and one that is open if there is a choice. */
static const struct endpoint_report *pick_endpoint(const struct explanation *explanation,
						   const char *source, uint16_t pkey)
{
	const struct endpoint_report *best = NULL;

	ARRAY_FOREACH(each, explanation->daemon.endpoints, explanation->daemon.endpoint_count)
		if ((!source || has_source(each, source)) &&
		    (!pkey || same_partition(pkey, each->about.pkey)) &&
		    (each->address_count || !is_by_address(explanation)) &&
		    (!best || (!best->about.id && each->about.id)))
			best = each;
	return best;
}

static void conclude_no_endpoint(struct explanation *explanation,
				 const struct invocation *invocation)
{
	const char *source = invocation->source;
	bool is_member = false;

	ARRAY_FOREACH(each, explanation->daemon.endpoints, explanation->daemon.endpoint_count)
		is_member |= same_partition(invocation->pkey, each->about.pkey);
	explanation_step(explanation, "source", false, 0, "no local endpoint fits");
	explanation_advise(explanation, "see `ibacmctl endpoints` and `ibacmctl status`");
	if (!explanation->daemon.endpoint_count) {
		explanation_conclude(explanation, VERDICT_NO_SOURCE,
				     "this host has no active InfiniBand port");
	} else if (invocation->pkey && !is_member) {
		explanation_conclude(explanation, VERDICT_NO_SHARED_PARTITION,
				     "this host is not in partition 0x%04x", invocation->pkey);
		explanation_advise(explanation,
				   "add its port to the subnet manager's partitions.conf");
	} else if (source) {
		explanation_conclude(explanation, VERDICT_NO_SOURCE,
				     "no active endpoint%s has the address or device %s",
				     invocation->pkey ? " in that partition" : "", source);
	} else {
		explanation_conclude(explanation, VERDICT_NO_SOURCE,
				     "no active endpoint%s has an address or subnet that fits",
				     invocation->pkey ? " in that partition" : "");
	}
}

/* Leaves to the daemon whatever a client could leave to it. False if no endpoint fits. */
static bool request_make(struct explanation *explanation, const struct invocation *invocation)
{
	const struct acm_key *destination = &explanation->destination;
	const struct endpoint_report *endpoint =
		pick_endpoint(explanation, invocation->source, invocation->pkey);
	struct admin_command *request = &explanation->request;

	*request = (struct admin_command){.verb = ADMIN_RESOLVE};
	request->path.service_id = htobe64(invocation->service_id);
	request->path.qosclass_sl = htobe16((uint16_t)(invocation->qos_class << QOS_CLASS_SHIFT));
	if (!endpoint)
		return false;
	if (is_by_address(explanation)) {
		request->destination = *destination;
		if (invocation->source || invocation->pkey || !key_is_ip(destination))
			request->source =
				address_of(endpoint, invocation->source, destination->type);
		return true;
	}
	if (destination->type == ACM_EP_INFO_GID)
		memcpy(&request->path.dgid, destination->bytes, sizeof(request->path.dgid));
	else
		memcpy(&request->path.dlid, destination->bytes, sizeof(request->path.dlid));
	if (invocation->source)
		request->endpoint = endpoint->about.id;
	if (invocation->pkey ||
	    (invocation->source && !strstr(invocation->source, endpoint->about.device)))
		request->path.pkey = htobe16(endpoint->about.pkey);
	return true;
}

static void find_used_endpoint(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;

	ARRAY_FOREACH(port, explanation->daemon.ports, explanation->daemon.port_count)
		if (port->number == answer->port && !strcmp(port->device, answer->device))
			explanation->port = port;
	ARRAY_FOREACH(each, explanation->daemon.endpoints, explanation->daemon.endpoint_count)
		if (explanation->port && endpoint_is_on_port(&each->about, explanation->port) &&
		    same_partition(each->about.pkey, answer->pkey))
			explanation->endpoint = each;
}

static void show_route(struct explanation *explanation)
{
	const struct admin_route *route = &explanation->answer.route;
	char interface[IF_NAMESIZE] = "?", source[KEY_TEXT_SIZE];

	if_indextoname(route->interface_index, interface);
	if (!route->source.type)
		explanation_step(explanation, "route", explanation->endpoint, 0,
				 "the routing table has none");
	else if (route->is_local)
		explanation_step(explanation, "route", explanation->endpoint, 0,
				 "it is an address of this host");
	else
		explanation_step(explanation, "route",
				 explanation->endpoint &&
					 (!route->has_gateway || !explanation->answer.status),
				 0, "%s %s, from %s",
				 route->has_gateway ? "through a gateway on" : "directly on",
				 interface, key_format(&route->source, source));
}

static void show_source(struct explanation *explanation, const struct invocation *invocation)
{
	const struct admin_endpoint *endpoint = &explanation->endpoint->about;
	const struct acm_key *address = &explanation->answer.source;
	const char *reason = "the first that fits; see --source and --pkey";
	char text[KEY_TEXT_SIZE];

	if (invocation->source || invocation->pkey)
		reason = "as asked";
	else if (key_is_ip(&explanation->destination))
		reason = "picked by the route";
	explanation_step(explanation, "source", true, 0, "%s%s%s port %u, P_Key 0x%04x (%s)",
			 address->type ? key_format(address, text) : "",
			 address->type ? " on " : "", endpoint->device, endpoint->port,
			 endpoint->pkey, reason);
}

/* What clients were being given, which the look-up itself has ignored. */
static void show_cache(struct explanation *explanation, const struct listing *listing)
{
	const struct listing_row *best = NULL;
	char gid[KEY_TEXT_SIZE], age[DURATION_SIZE];

	ARRAY_FOREACH(neighbour, listing->report.neighbours, listing->report.neighbour_count)
		if (neighbour->endpoint == explanation->endpoint->about.id)
			explanation->last_gid = neighbour->gid;
	ARRAY_FOREACH(row, listing->rows, listing->row_count)
		if (row->endpoint->id == explanation->endpoint->about.id &&
		    (!best || (!entry_is_path(&best->entry) && entry_is_path(&row->entry))))
			best = row;
	if (!best)
		return;
	explanation->last_gid = best->entry.path.dgid;
	gid_format(&best->entry.path.dgid, gid);
	duration_format(best->entry.age_ms, age);
	if (best->entry.has_path)
		explanation_step(explanation, "cache", true, 0, "held a path to LID %u, %s, %s old",
				 be16toh(best->entry.path.dlid), gid, age);
	else
		explanation_step(explanation, "cache", true, 0, "held %s and no path, %s old", gid,
				 age);
}

static const char *origin_text(uint8_t origin)
{
	static const char *const texts[ACM_ORIGIN_COUNT] = {
		[ACM_ORIGIN_LOCAL] = "this host itself",
		[ACM_ORIGIN_FILE] = "a preload file",
		[ACM_ORIGIN_NEIGHBOUR] = "the kernel's IPoIB neighbour entry",
		[ACM_ORIGIN_PEER] = "the peer's ibacm",
		[ACM_ORIGIN_SA] = "the SA",
		[ACM_ORIGIN_SA_TABLE] = "the SA's table",
	};

	return NAME_OF(texts, origin);
}

static void show_path(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;
	const struct ibv_path_record *path = &answer->path;
	const struct acm_trace *trace = &answer->trace;
	const bool is_traced = !is_zero(trace, sizeof(*trace));

	if (is_traced && trace->path_origin == ACM_ORIGIN_SA)
		explanation_step(explanation, "sa", true, 0, "LID %u answers",
				 explanation->port->sm_lid);
	explanation_step(explanation, "path", true, is_traced ? trace->path_us : answer->time_us,
			 "LID %u, P_Key 0x%04x, SL %u, MTU %u, %g Gb/s, from %s",
			 be16toh(path->dlid), be16toh(path->pkey), path_field_number(path, PATH_SL),
			 path_mtu_bytes(path), path_rate_mbps(path) / 1000.0,
			 is_traced ? origin_text(trace->path_origin) : "the provider");
	if (answer->left_to_kernel[0])
		explanation_conclude(explanation, VERDICT_LEFT_TO_KERNEL,
				     "there is a path, but librdmacm is told to get it from the "
				     "kernel, because %s",
				     answer->left_to_kernel);
	else
		explanation_conclude(explanation, VERDICT_RESOLVED, "%s is at LID %u",
				     explanation->word, be16toh(path->dlid));
}

static void conclude_unrouted(struct explanation *explanation)
{
	explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
			     "%s is not reached through an IPoIB interface of this host",
			     explanation->word);
	explanation_advise(explanation,
			   "use the peer's IPoIB address, or check `ip route get %s` and "
			   "`ibacmctl endpoints`",
			   explanation->word);
}

static void conclude_refused(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;

	explanation_step(explanation, "provider", false, answer->time_us, "%s", answer->refusal);
	explanation_conclude(
		explanation,
		answer->status == ACM_STATUS_ENOMEM ? VERDICT_FAILED : VERDICT_NOT_SERVED,
		"%s port %u: %s", answer->device, answer->port,
		explanation->port->problem[0] ? explanation->port->problem : answer->refusal);
	explanation_advise(explanation, "see `ibacmctl status` and `ibacmctl events`");
}

static void explain(struct explanation *explanation, const struct invocation *invocation)
{
	const struct admin_answer *answer = &explanation->answer;
	const bool is_ip = key_is_ip(&explanation->destination);
	AUTO_LISTING struct listing listing = {0};
	char gid[KEY_TEXT_SIZE];

	daemon_report(ADMIN_ENDPOINTS, &listing.report);
	listing_find(&listing, &(struct destination){{explanation->destination}, 1});
	explanation->answer = explanation_ask(&explanation->request);
	find_used_endpoint(explanation);
	if (is_ip && !explanation->request.source.type)
		show_route(explanation);
	if (!explanation->endpoint) {
		if (is_ip)
			conclude_unrouted(explanation);
		else
			conclude_no_endpoint(explanation, invocation);
		return;
	}
	show_source(explanation, invocation);
	show_cache(explanation, &listing);
	if (answer->trace.has_address)
		explanation_step(explanation, "address", true, answer->trace.address_us,
				 "%s, from %s", gid_format(&answer->trace.gid, gid),
				 origin_text(answer->trace.address_origin));
	if (!answer->status)
		show_path(explanation);
	else if (!answer->from_provider)
		conclude_refused(explanation);
	else if (answer->route.has_gateway && !answer->trace.has_address)
		conclude_unrouted(explanation);
	else
		diagnose(explanation);
}

enum outcome command_explain(const struct invocation *invocation)
{
	const struct destination meanings = destination_parse(invocation->argument);
	struct explanation explanation = {.word = invocation->argument,
					  .answer.status = ACM_STATUS_ESRCADDR};
	AUTO_REPORT struct report daemon = {0};
	json_object *result;
	const char *type;

	daemon_report(ADMIN_STATUS, &daemon);
	daemon_report(ADMIN_ENDPOINTS, &daemon);
	explanation.daemon = daemon;
	explanation.destination = likeliest_meaning(&meanings, &daemon, invocation->source);
	type = address_type_name(explanation.destination.type);
	result = json_new();
	json_add_text(result, "destination", explanation.word);
	json_add_text(result, "type", type);
	explanation.steps = json_add_array(result, "steps");
	output_line("Resolving %s (%s)", explanation.word, type);
	fflush(stdout);
	if (request_make(&explanation, invocation))
		explain(&explanation, invocation);
	else
		conclude_no_endpoint(&explanation, invocation);
	return explanation_finish(&explanation, result);
}
