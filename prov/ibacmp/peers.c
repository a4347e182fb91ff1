#include "peers.h"

#include "address_claims.h"
#include "address_lookup.h"
#include "endpoint.h"

/* Leases by address always have a cached path behind them, unless peers give the routes. */
static void doubt_addresses(struct port *port, const union ibv_gid *gid)
{
	struct endpoint *endpoint;

	change_log_add(&port->address_changes, gid);
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		if (settings.routes_from_peers || path_cache_has_gid(&endpoint->paths, gid))
			acm_revoke_leases(endpoint->acm, gid);
}

/*
 * The SA reports neither a LID that changes while the link stays up, nor a port that leaves a
 * partition. Either makes the peer reopen its endpoints, and those that remain announce themselves.
 */
static void peer_started(struct port *port, const struct sender *sender)
{
	struct endpoint *endpoint;

	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		path_cache_suspect(&endpoint->paths, &sender->gid, sender->lid, true);
	negative_clear(&port->failures);
	doubt_addresses(port, &sender->gid);
}

static struct claim claim_of(const struct endpoint *endpoint, const struct sender *sender,
			     const struct peer_message *message, const struct group *group)
{
	struct claim claim = {
		.origin = ACM_ORIGIN_PEER,
		.gid = sender->gid,
		.serial = endpoint->port->address_changes.serial,
		.qpn = sender->qpn,
		.lid = sender->lid,
		.announces = message->announces,
	};

	if (group && settings.routes_from_peers)
		claim.group = (uint8_t)(group - endpoint->groups.list + 1);
	return claim;
}

static bool is_worth_learning(struct endpoint *endpoint, const struct sender *sender,
			      const struct acm_key *source)
{
	const struct acm_key placeholder = peer_request_source(&sender->gid);

	return source->type && !key_equal(source, &placeholder) &&
	       !own_address_find(endpoint, source);
}

void peers_receive(void *context, const struct sender *sender, const void *packet, size_t length)
{
	struct endpoint *endpoint = context;
	struct peer_message message;
	const struct group *group;

	if (peer_packet_parse(packet, length, &message) || !lid_is_unicast(sender->lid) ||
	    !gid_is_set(&sender->gid) || sender->gid.raw[0] == 0xff)
		return;
	if (gid_equal(&sender->gid, &endpoint->port->gid) &&
	    sender->qpn == peer_qp_number(endpoint->groups.qp))
		return; /* our own multicast */
	subnet_size_note_lid(endpoint->port, sender->lid);
	path_cache_suspect(&endpoint->paths, &sender->gid, sender->lid, false);
	if (message.is_started)
		peer_started(endpoint->port, sender);

	group = groups_find_shared(endpoint, &message);
	if (message.kind == PEER_REQUEST && group &&
	    own_address_find(endpoint, &message.destination))
		groups_answer(endpoint, sender, message.tid, group);
	if (message.kind == PEER_RESPONSE)
		address_answered(endpoint, message.tid,
				 claim_of(endpoint, sender, &message, group));
	else if (message.kind == PEER_WITHDRAWAL)
		doubt_addresses(endpoint->port, &sender->gid);
	else if (is_worth_learning(endpoint, sender, &message.source))
		address_claimed(endpoint, &message.source,
				claim_of(endpoint, sender, &message, group));
}
