#include "broker/resolve/librdmacm.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <util/key.h>

#include "broker/host/route.h"
#include "broker/workers/binding.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71 /* since Linux 5.14 */
#endif

/* 0 where the kernel does not say. An accepted socket belongs to its client's namespace. */
static uint64_t namespace_of(int fd)
{
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);

	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
	return cookie;
}

static uint64_t own_namespace(void)
{
	static uint64_t cookie;

	if (!cookie) {
		AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

		cookie = namespace_of(fd);
	}
	return cookie;
}

enum asker librdmacm_asker(int fd)
{
	const uint64_t cookie = namespace_of(fd);

	return cookie && cookie != own_namespace() ? ASKER_LIBRDMACM_ELSEWHERE : ASKER_LIBRDMACM;
}

static bool is_from_librdmacm(const struct query *query)
{
	return query->asker == ASKER_LIBRDMACM || query->asker == ASKER_LIBRDMACM_ELSEWHERE;
}

/* The kernel can do nothing with a LID, or with an address that is only in the address file. */
bool asker_has_fallback(const struct query *query, const struct source *source)
{
	if (!is_from_librdmacm(query))
		return query->asker == ASKER_KERNEL;
	if (query->question.form == QUESTION_BY_ADDRESS)
		return key_is_ip(&query->question.destination) && source->address->interface_index;
	return query->question.form == QUESTION_BY_PATH && !query->question.path.dlid;
}

/* The request leaves out the scope of a link-local address, and whether the id is bound. */
static bool interface_is_ambiguous(const struct query *query, const struct address *address)
{
	const struct acm_key *destination = &query->question.destination;
	const struct route *route = route_find(destination);
	struct source other;
	struct acm_key routed;

	if (source_find(query, 1, &other))
		return true;
	if (destination->type == ACM_EP_INFO_ADDRESS_IP6 && destination->bytes[0] == 0xfe &&
	    (destination->bytes[1] & 0xc0) == 0x80)
		return !query->source.type;
	if (!route || !route->exists || route->is_local)
		return false;
	/* An id that was not bound has this source too, and yet uses the route's interface. */
	routed = route_source(route);
	return route->interface_index != address->interface_index &&
	       key_equal(&routed, &address->key);
}

enum refusal librdmacm_refusal(const struct query *query, const struct source *source)
{
	const struct endpoint *endpoint = source->endpoint;

	if (!is_from_librdmacm(query) || !asker_has_fallback(query, source))
		return REFUSAL_NONE;
	if (query->question.form == QUESTION_BY_ADDRESS) {
		if (interface_is_ambiguous(query, source->address))
			return REFUSAL_AMBIGUOUS_INTERFACE;
	} else if (!query->question.path.pkey && endpoint->port->endpoint_count > 1) {
		return REFUSAL_AMBIGUOUS_PARTITION;
	}
	return endpoint->binding && endpoint->binding->status.may_use_qos ? REFUSAL_QOS
									  : REFUSAL_NONE;
}
