/*
 * `ibacmctl explain`. An IP address on IPoIB, or a host name for one, goes a program's way: the
 * resolver, the route, ARP, and the path between two GIDs. Anything else is put to the daemon as it
 * is, as ib_acme would put it.
 */
#include <errno.h>
#include <fnmatch.h>
#include <netdb.h>

#include <rdma/rdma_user_cm.h>

#include "ipc/cli/ctl/explanation.h"
#include "ipc/cli/ctl/fields.h"
#include "ipc/cli/ctl/listing.h"
#include "ipc/cli/ctl/node.h"
#include "ipc/cli/ctl/rdma_cm.h"
#include "ipc/loop.h"

enum {
	TCP_SERVICES = RDMA_PS_TCP << 16, /* plus the port's number */
	LNET_PORT = 988,
	/* A peer that runs no daemon never answers, and the provider would go on asking. */
	HOLDER_WAIT_MS = 2000,
	SECOND_OPINION_WAIT_MS = 300
};

#define SEE_STATUS "see `ibacmctl status` and `ibacmctl endpoints`"

static bool is_nid(const char *word)
{
	return !fnmatch("?*@o2ib*", word, 0);
}

static uint16_t wanted_pkey(const struct invocation *options)
{
	return options->pkey_count ? options->pkeys[options->pkey_count - 1] : 0;
}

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

/* ---- The local end ---- */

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
	const struct admin_endpoint *about = &endpoint->about;

	return !strcmp(word, about->device) || key_equal(&wanted, &address) ||
	       !strcmp(word, text_of("%s/%u", about->device, about->port).text);
}

/* The first that fits, and one that is open if there is a choice. */
static const struct endpoint_report *pick_endpoint(const struct report *daemon, const char *source,
						   uint16_t pkey, bool needs_address)
{
	const struct endpoint_report *best = NULL;

	ARRAY_FOREACH(each, daemon->endpoints, daemon->endpoint_count)
		if ((!source || has_source(each, source)) &&
		    (!pkey || same_partition(pkey, each->about.pkey)) &&
		    (each->address_count || !needs_address) &&
		    (!best || (!best->about.id && each->about.id)))
			best = each;
	return best;
}

static void conclude_no_endpoint(struct explanation *explanation)
{
	const uint16_t pkey = wanted_pkey(explanation->options);

	explanation_step(explanation, "source", false, 0, "no local endpoint fits");
	if (!explanation->daemon->endpoint_count)
		explanation_conclude(explanation, VERDICT_NO_SOURCE, SEE_STATUS,
				     "this host has no active InfiniBand port");
	else if (!pick_endpoint(explanation->daemon, NULL, pkey, false))
		explanation_conclude(explanation, VERDICT_NO_SHARED_PARTITION,
				     "add its port to the subnet manager's partitions.conf",
				     "this host lacks P_Key 0x%04x", pkey);
	else
		explanation_conclude(
			explanation, VERDICT_NO_SOURCE, SEE_STATUS, "no active endpoint%s has %s",
			pkey ? " in that partition" : "",
			explanation->options->source ?: "an address or subnet that fits");
}

/* Returns false if the daemon does not have it. */
static bool use_endpoint(struct explanation *explanation, const char *device, uint8_t port,
			 uint16_t pkey, const char *reason)
{
	const struct acm_key *source = &explanation->source;

	explanation->port = report_find_port(explanation->daemon, device, port);
	if (explanation->port)
		explanation->endpoint = pick_endpoint(
			explanation->daemon, text_of("%s/%u", device, port).text, pkey, false);
	if (!explanation->endpoint)
		return false;
	if (explanation->options->source || wanted_pkey(explanation->options))
		reason = "as asked";
	explanation_step(explanation, "source", true, 0, "%s%s%s (%s)", key_text(source).text,
			 source->type ? " on " : "",
			 endpoint_text(&explanation->endpoint->about).text, reason);
	return true;
}

/* ---- The daemon's answer ---- */

/* What clients were being given, which the look-up itself ignores. */
static void show_cache(struct explanation *explanation, const struct listing *listing)
{
	const struct listing_row *best = NULL;

	memcpy(&explanation->last_gid, listing->neighbour_gid.bytes, sizeof(explanation->last_gid));
	ARRAY_FOREACH(row, listing->rows, listing->row_count)
		if (row->endpoint->id == explanation->endpoint->about.id &&
		    (!best || (!entry_is_path(&best->entry) && entry_is_path(&row->entry))))
			best = row;
	if (!best)
		return;
	explanation->last_gid = best->entry.path.dgid;
	explanation_step(explanation, "cache", true, 0, "held %s and %s, %s old",
			 gid_text(&explanation->last_gid).text,
			 best->entry.has_path
				 ? text_of("a path to LID %u", be16toh(best->entry.path.dlid)).text
				 : "no path",
			 duration_text(best->entry.age_ms).text);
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
	const bool is_traced = !is_zero(&answer->trace, sizeof(answer->trace));
	const uint8_t probe = answer->steps.probe;

	if (answer->steps.asked_sa && (!is_traced || answer->trace.path_origin == ACM_ORIGIN_SA))
		explanation_step(explanation, "sa", true, 0, "LID %u answers",
				 explanation->port->sm_lid);
	explanation_step(explanation, "path", true,
			 is_traced ? answer->trace.path_us : answer->time_us,
			 "LID %u, P_Key 0x%04x, SL %u, MTU %u, %g Gb/s, from %s",
			 be16toh(path->dlid), be16toh(path->pkey), path_field_number(path, PATH_SL),
			 path_mtu_bytes(path), path_rate_mbps(path) / 1000.0,
			 is_traced ? origin_text(answer->trace.path_origin) : "the provider");
	if (probe)
		explanation_step(
			explanation, "probe", probe == ACM_PROBE_ANSWERED, answer->steps.probe_us,
			"%s",
			probe == ACM_PROBE_ANSWERED ? "the port answers"
			: probe == ACM_PROBE_SILENT
				? "the port does not answer, so only the SA vouches for it"
				: "none could be sent, so only the SA vouches for the port");
	explanation_conclude(explanation, VERDICT_RESOLVED, "", "%s is at LID %u",
			     explanation->word, be16toh(path->dlid));
}

static void show_answer(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;

	if (answer->trace.has_address)
		explanation_step(explanation, "address", true, answer->trace.address_us,
				 "%s, from %s", gid_text(&answer->trace.gid).text,
				 origin_text(answer->trace.address_origin));
	if (!answer->status) {
		show_path(explanation);
	} else if (answer->from_provider) {
		diagnose_answer(explanation);
	} else {
		explanation_step(explanation, "provider", false, answer->time_us, "%s",
				 answer->refusal);
		explanation_conclude(
			explanation,
			answer->status == ACM_STATUS_ENOMEM ? VERDICT_FAILED : VERDICT_NOT_SERVED,
			"see `ibacmctl status` and `ibacmctl events`", "%s port %u: %s",
			explanation->port->device, explanation->port->number,
			explanation->port->problem[0] ? explanation->port->problem
						      : answer->refusal);
	}
}

/* Adds a step for a source that names another port than the one that the path leads to. */
static void check_claim(struct explanation *explanation, const union ibv_gid *gid,
			const char *claimant, const char *believed)
{
	const struct text claimed = gid_text(gid), used = gid_text(&explanation->answer.path.dgid);

	if (explanation->answer.status || !*claimed.text || !strcmp(claimed.text, used.text))
		return;
	explanation_step(explanation, "address", false, 0, "%s says %s", claimant, claimed.text);
	explanation_conclude(
		explanation, VERDICT_SOURCES_DISAGREE,
		"mend the hosts file, or look for a duplicate address, and for rails in one "
		"subnet without arp_ignore",
		"%s leads to %s by %s, but to %s by %s", explanation->word, used.text, believed,
		claimed.text, claimant);
}

/* ---- ib_acme's way ---- */

static void conclude_unrouted(struct explanation *explanation)
{
	explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
			     "use the peer's IPoIB address, or check `ip route get`",
			     "%s is not on the link of an IPoIB interface of this host",
			     explanation->word);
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
		pick_endpoint(explanation->daemon, source, pkey, is_by_address);
	const struct admin_answer *answer = &explanation->answer;
	struct admin_command *request = &explanation->request;

	if (!endpoint) {
		conclude_no_endpoint(explanation);
		return;
	}
	if (is_by_address) {
		request->destination = *destination;
		request->number = HOLDER_WAIT_MS;
		if (source || pkey || !is_ip)
			request->source = address_of(endpoint, source, destination->type);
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
	if (use_endpoint(explanation, answer->device, answer->port, answer->pkey,
			 is_ip ? "picked by the route"
			       : "the first that fits; see --source and --pkey")) {
		show_cache(explanation, listing);
		show_answer(explanation);
		check_claim(explanation, &answer->steps.holder, "a peer's ibacm", "the hosts file");
	} else if (is_ip) {
		conclude_unrouted(explanation);
	} else {
		conclude_no_endpoint(explanation);
	}
}

/* ---- A program's way ---- */

struct way {
	struct ip_route route;
	const struct node_link *link; /* NULL unless it is IPoIB */
};

/* An interface that is down has no route, so its addresses have to tell that it was meant. */
static struct way way_to(const struct node *node, const struct acm_key *ip,
			 const struct acm_key *source, unsigned scope)
{
	struct way way = {.route = scope ? (struct ip_route){.link_index = scope}
					 : ip_route_find(ip, source)};

	ARRAY_FOREACH(address, node->addresses, node->address_count)
		if (key_equal(&address->ip, way.route.is_local ? ip : source))
			return (struct way){way.route, address->link};
	ARRAY_FOREACH(link, node->links, node->link_count)
		if (link->index == way.route.link_index && !source->type)
			way.link = link;
	ARRAY_FOREACH(address, node->addresses, node->address_count)
		if ((!way.link || way.route.has_gateway) && !address->link->is_up &&
		    node_subnet_has(address, ip))
			return (struct way){.link = address->link};
	return way;
}

/* Takes the first address that leads over IPoIB, or else the first. Returns its scope. */
static unsigned ask_resolver(struct explanation *explanation, const struct node *node,
			     const char *name)
{
	const uint64_t start_us = now_us();
	struct addrinfo *list = NULL;
	const int error =
		getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
	unsigned scope = 0;
	bool is_ipoib = false;

	for (const struct addrinfo *each = list; each && !is_ipoib; each = each->ai_next) {
		const struct acm_key ip = key_of_sockaddr(each->ai_addr);
		const struct sockaddr_in6 *v6 = (const void *)each->ai_addr;

		scope = each->ai_family == AF_INET6 ? v6->sin6_scope_id : 0;
		is_ipoib = way_to(node, &ip, &(struct acm_key){0}, scope).link;
		if (is_ipoib || each == list)
			explanation->ip = ip;
	}
	if (list)
		freeaddrinfo(list);
	explanation_step(explanation, "resolver", !error, now_us() - start_us, "%s",
			 error ? gai_strerror(error) : key_text(&explanation->ip).text);
	return scope;
}

static bool check_link(struct explanation *explanation, const struct node_link *link)
{
	const struct node_port *port = link->port;

	if (!link->is_up)
		explanation_conclude(explanation, VERDICT_INTERFACE_DOWN,
				     "bring it up with `ip link set`", "%s is down", link->name);
	else if (port && port->state != IBV_PORT_ACTIVE)
		explanation_conclude(explanation, VERDICT_INTERFACE_DOWN,
				     "run `ibstat`, and check the cable",
				     "%s is down, as %s port %u is not active", link->name,
				     port->device, port->number);
	else if (node_link_lacks_pkey(link))
		explanation_conclude(explanation, VERDICT_NO_SHARED_PARTITION,
				     "add the port to the subnet manager's partitions.conf",
				     "%s is cut off, as %s port %u lacks P_Key 0x%04x", link->name,
				     port->device, port->number, link->pkey);
	else if (!port || !link->has_carrier)
		explanation_conclude(
			explanation, VERDICT_INTERFACE_DOWN,
			"run `sminfo`, and check the partition's ipoib flag, MTU and rate",
			"%s is down, as it has not joined IPoIB's broadcast group", link->name);
	else
		return true;
	explanation_step(explanation, "interface", false, 0, "%s", explanation->message.text);
	return false;
}

/* Programs believe ARP, but ib_acme's clients believe these first. */
static void compare_with_arp(struct explanation *explanation, const struct listing *listing)
{
	const struct admin_answer second = explanation_ask(
		explanation,
		(struct admin_command){
			.verb = ADMIN_RESOLVE,
			.destination = explanation->ip,
			.source = address_of(explanation->endpoint, NULL, explanation->ip.type),
			.number = SECOND_OPINION_WAIT_MS});

	ARRAY_FOREACH(row, listing->rows, listing->row_count)
		if (row->endpoint->id == explanation->endpoint->about.id &&
		    row->entry.origin == ACM_ORIGIN_FILE && entry_is_address(&row->entry))
			check_claim(explanation, &row->entry.path.dgid, "the hosts file", "ARP");
	check_claim(explanation, &second.steps.holder, "a peer's ibacm", "ARP");
}

static void ask_as_kernel(struct explanation *explanation, const struct listing *listing,
			  unsigned scope)
{
	struct admin_command *request = &explanation->request;
	const uint8_t kernel = explanation->daemon->daemon.kernel;
	const uint64_t start_us = now_us();
	const int error =
		rdma_cm_find_port(&explanation->ip, &explanation->source, scope, &request->path);

	explanation->destination = explanation->ip;
	explanation_step(explanation, "arp", !error, now_us() - start_us, "%s",
			 error ? strerror(-error) : gid_text(&request->path.dgid).text);
	if (error == -ENXIO) {
		explanation_conclude(explanation, VERDICT_FAILED, "run `modprobe rdma_ucm`",
				     "programs cannot use " RDMA_CM_DEVICE);
		return;
	}
	if (error) {
		diagnose_arp(explanation);
		return;
	}
	if (kernel != KERNEL_SERVED)
		explanation_step(explanation, "kernel", false, 0, "%s",
				 kernel_service_text(kernel));
	if (!request->path.service_id)
		request->path.service_id =
			htobe64(TCP_SERVICES | (is_nid(explanation->word) ? LNET_PORT : 0));
	if (explanation->ip.type == ACM_EP_INFO_ADDRESS_IP6)
		request->components = ACM_COMPONENT_TRAFFIC_CLASS;
	else if (!request->path.qosclass_sl)
		request->components = ACM_COMPONENT_QOS_CLASS;
	request->path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
	explanation->answer = explanation_ask(explanation, *request);
	show_answer(explanation);
	if (!explanation->answer.status)
		compare_with_arp(explanation, listing);
}

/* Returns false if the address has nothing to do with IPoIB. */
static bool follow_program(struct explanation *explanation, const struct node *node,
			   const struct listing *listing, unsigned scope)
{
	const struct invocation *options = explanation->options;
	char name[IF_NAMESIZE] = "";
	struct way way;

	if (options->source || wanted_pkey(options)) {
		const struct endpoint_report *endpoint = pick_endpoint(
			explanation->daemon, options->source, wanted_pkey(options), true);

		if (endpoint)
			explanation->source =
				address_of(endpoint, options->source, explanation->ip.type);
		else if (options->source)
			explanation->source = key_parse(options->source);
		if (explanation->source.type != explanation->ip.type)
			return false;
	}
	way = way_to(node, &explanation->ip, &explanation->source, scope);
	if_indextoname(way.route.link_index, name);
	if (way.route.is_local)
		explanation_step(explanation, "route", true, 0, "it is an address of this host");
	else if (*name)
		explanation_step(explanation, "route", way.link && !way.route.has_gateway, 0,
				 "%s %s%s",
				 way.route.has_gateway ? "through a gateway on" : "directly on",
				 name, way.link ? "" : ", which is not IPoIB");
	else if (!way.link)
		explanation_step(explanation, "route", false, 0, "the routing table has none");
	if (!way.link || !check_link(explanation, way.link))
		return way.link;
	if (way.route.has_gateway) {
		conclude_unrouted(explanation);
	} else if (use_endpoint(explanation, way.link->port->device, way.link->port->number,
				way.link->pkey, way.link->name)) {
		show_cache(explanation, listing);
		ask_as_kernel(explanation, listing, way.link->index);
	} else {
		explanation_conclude(explanation, VERDICT_NOT_SERVED, SEE_STATUS,
				     "the daemon has no endpoint for %s", way.link->name);
	}
	return true;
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
		scope = ask_resolver(explanation, &node, host.text);
	if (explanation->ip.type && explanation->destination.type == ACM_EP_INFO_NAME)
		sought = (struct destination){{explanation->ip, explanation->destination}, 2};
	listing_find(&listing, &sought);
	if (!explanation->ip.type || !follow_program(explanation, &node, &listing, scope))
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
