/*
 * `ibacmctl explain`. An IP address on IPoIB, or a host name for one, goes a program's way: the
 * resolver, the route, ARP, and the path between two GIDs. Anything else is put to the daemon as it
 * is, as ib_acme would put it.
 */
#include "broker/tools/ibacmctl/explain_source.h"
#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/program_way.h"

enum {
	HOLDER_WAIT_MS = 2000 /* the provider would go on asking for a name that nobody has */
};

/* A word in IPv6 form is a GID if it has a local port's prefix, unless the source says not. */
static struct acm_key likeliest_meaning(const struct explanation *explanation, const char *word)
{
	const struct destination meanings = destination_parse(word);
	const struct acm_key *last = &meanings.keys[meanings.key_count - 1];
	const char *source = explanation->options->source;

	if (last->type != ACM_EP_INFO_GID)
		return *last;
	ARRAY_FOREACH(port, explanation->daemon->ports, explanation->daemon->port_count)
		if (port->lid &&
		    !memcmp(&port->gid, last->bytes, sizeof(port->gid.global.subnet_prefix)) &&
		    (!source || key_parse(source).type != ACM_EP_INFO_ADDRESS_IP6))
			return *last;
	return meanings.keys[0];
}

/* Leaves to the daemon whatever a client could leave to it. */
static void ask_daemon(struct explanation *explanation, const struct listing *listing)
{
	const struct acm_key *destination = &explanation->destination;
	const char *source = explanation->options->source;
	const uint16_t pkey = wanted_pkey(explanation->options);
	const bool is_ip = key_is_ip(destination);
	const bool is_by_address = is_ip || destination->type == ACM_EP_INFO_NAME;
	const struct endpoint_report *endpoint =
		endpoint_pick(explanation->daemon, source, pkey, is_by_address);
	const struct admin_answer *answer = &explanation->answer;
	struct admin_command *request = &explanation->request;

	if (!endpoint) {
		explanation_no_endpoint(explanation);
		return;
	}
	if (is_by_address) {
		request->destination = *destination;
		request->number = HOLDER_WAIT_MS;
		if (source || pkey || !is_ip)
			request->source = endpoint_address(endpoint, source, destination->type);
	} else {
		if (destination->type == ACM_EP_INFO_GID)
			memcpy(&request->path.dgid, destination->bytes, sizeof(request->path.dgid));
		else
			memcpy(&request->path.dlid, destination->bytes, sizeof(request->path.dlid));
		request->endpoint = source ? endpoint->about.id : 0;
		if (pkey || (source && !strstr(source, endpoint->about.device)))
			request->path.pkey = htobe16(endpoint->about.pkey);
	}
	explanation->answer = explanation_ask(explanation, *request);
	explanation->source = answer->source;
	if (explanation_use_endpoint(explanation, answer->device, answer->port, answer->pkey,
				     is_ip ? "picked by the route"
					   : "the first that fits; see --source and --pkey")) {
		explanation_show_cache(explanation, listing);
		explanation_show_answer(explanation);
		explanation_check_claim(explanation, &answer->steps.holder, "a peer's ibacm",
					"the hosts file");
	} else if (is_ip) {
		explanation_unrouted(explanation);
	} else {
		explanation_no_endpoint(explanation);
	}
}

void explain(struct explanation *explanation)
{
	const char *word = explanation->word;
	const struct text host = text_of("%.*s", (int)strcspn(word, is_nid(word) ? "@" : ""), word);
	const struct invocation *options = explanation->options;
	struct destination sought = {{likeliest_meaning(explanation, host.text)}, 1};
	AUTO_LISTING struct listing listing = {.report = daemon_report(ADMIN_STATUS)};
	AUTO_NODE struct node node = node_read();
	unsigned scope = 0;

	explanation->destination = sought.keys[0];
	explanation->type = address_type_name(sought.keys[0].type);
	explanation->answer.status = ACM_STATUS_ESRCADDR;
	explanation->request = (struct admin_command){
		.verb = ADMIN_RESOLVE,
		.path = {.service_id = htobe64(options->service_id),
			 .qosclass_sl =
				 htobe16((uint16_t)(options->qos_class << QOS_CLASS_SHIFT))}};
	if (explanation->steps)
		output_line("Resolving %s (%s)", word, explanation->type);
	if (key_is_ip(&explanation->destination))
		explanation->ip = explanation->destination;
	else if (explanation->destination.type == ACM_EP_INFO_NAME)
		scope = program_ask_resolver(explanation, &node, host.text);
	if (explanation->ip.type && explanation->destination.type == ACM_EP_INFO_NAME)
		sought = (struct destination){{explanation->ip, explanation->destination}, 2};
	listing_find(&listing, &sought);
	if (!explanation->ip.type || !program_follow(explanation, &node, &listing, scope))
		ask_daemon(explanation, &listing);
}

enum outcome command_explain(const struct invocation *invocation)
{
	AUTO_REPORT struct report daemon = daemon_report(ADMIN_STATUS);
	json_object *result = json_new(), *source;
	struct explanation explanation = {.word = invocation->arguments[0],
					  .options = invocation,
					  .daemon = &daemon,
					  .steps = json_add_array(result, "steps")};
	const struct admin_answer *answer = &explanation.answer;

	explain(&explanation);
	output_line("%s: %s", explanation.verdict, explanation.message.text);
	if (*explanation.next)
		output_line("Next: %s", explanation.next);
	json_add(result, "destination", as_text(explanation.word));
	json_add(result, "type", as_text(explanation.type));
	source = json_add(result, "source", explanation.endpoint ? json_new() : NULL);
	if (source) {
		json_add(source, "address", as_text(key_text(&explanation.source).text));
		json_add_endpoint_name(source, &explanation.endpoint->about);
		json_add(source, "provider", as_text(explanation.endpoint->about.provider));
	}
	json_add(result, "ip", as_text(key_text(&explanation.ip).text));
	json_add(result, "gid",
		 as_text(gid_text(answer->status ? &answer->trace.gid : &answer->path.dgid).text));
	json_add(result, "path", as_path(answer->status ? NULL : &answer->path));
	json_add(result, "result", as_text(result_name(answer->status)));
	json_add(result, "time_us", as_number(answer->time_us));
	json_add(result, "resolved", as_bool(!answer->status));
	json_add(result, "verdict", as_text(explanation.verdict));
	json_add(result, "message", as_text(explanation.message.text));
	json_add(result, "next", as_text(explanation.next));
	return output_finish(result, answer->status ? OUTCOME_PROBLEM_FOUND : OUTCOME_OK);
}
