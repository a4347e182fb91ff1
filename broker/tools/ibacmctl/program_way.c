#include "broker/tools/ibacmctl/program_way.h"

#include <errno.h>
#include <netdb.h>

#include <rdma/rdma_user_cm.h>

#include "broker/tools/ibacmctl/explain_source.h"
#include "broker/tools/ibacmctl/rdma_cm.h"
#include "ipc/lib/loop.h"

enum {
	TCP_SERVICES = RDMA_PS_TCP << 16, /* plus the port's number */
	LNET_PORT = 988,
	SECOND_OPINION_WAIT_MS = 300 /* for a peer's daemon, which may not be there */
};

struct way {
	struct ip_route route;
	const struct node_link *link; /* NULL unless it is IPoIB */
};

/* An interface that is down has no route, so its addresses have to tell that it was meant. */
static struct way way_to(const struct node *node, const struct acm_key *ip,
			 const struct acm_key *source, unsigned scope)
{
	struct way way = {.route.link_index = scope};

	if (!scope)
		way.route = ip_route_find(ip, source);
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

unsigned program_ask_resolver(struct explanation *explanation, const struct node *node,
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
		(struct admin_command){.verb = ADMIN_RESOLVE,
				       .destination = explanation->ip,
				       .source = endpoint_address(explanation->endpoint, NULL,
								  explanation->ip.type),
				       .number = SECOND_OPINION_WAIT_MS});

	ARRAY_FOREACH(row, listing->rows, listing->row_count)
		if (row->endpoint->id == explanation->endpoint->about.id &&
		    row->entry.origin == ACM_ORIGIN_FILE && entry_is_address(&row->entry))
			explanation_check_claim(explanation, &row->entry.path.dgid,
						"the hosts file", "ARP");
	explanation_check_claim(explanation, &second.steps.holder, "a peer's ibacm", "ARP");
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
	explanation_show_answer(explanation);
	if (!explanation->answer.status)
		compare_with_arp(explanation, listing);
}

bool program_follow(struct explanation *explanation, const struct node *node,
		    const struct listing *listing, unsigned scope)
{
	const struct invocation *options = explanation->options;
	char name[IF_NAMESIZE] = "";
	struct way way;

	if (options->source || wanted_pkey(options)) {
		const struct endpoint_report *endpoint = endpoint_pick(
			explanation->daemon, options->source, wanted_pkey(options), true);

		if (endpoint)
			explanation->source =
				endpoint_address(endpoint, options->source, explanation->ip.type);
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
		explanation_unrouted(explanation);
	} else if (explanation_use_endpoint(explanation, way.link->port->device,
					    way.link->port->number, way.link->pkey,
					    way.link->name)) {
		explanation_show_cache(explanation, listing);
		ask_as_kernel(explanation, listing, way.link->index);
	} else {
		explanation_conclude(explanation, VERDICT_NOT_SERVED, SEE_STATUS,
				     "the daemon has no endpoint for %s", way.link->name);
	}
	return true;
}
