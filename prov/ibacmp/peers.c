/* Answers other daemons, and learns from them as little as is safe: anyone can send a packet. */
#include "ibacmp.h"

void peers_tell(struct endpoint *endpoint, struct peer_message *message)
{
	message->announces = true;
	for (size_t i = 0; i < endpoint->group_count; i++)
		if (endpoint->groups[i].is_joined)
			memcpy(&message->groups[message->group_count++],
			       endpoint->groups[i].record.mgid, sizeof(union ibv_gid));
	link_multicast(endpoint->link, message);
}

/* The sender's most preferred group that we are in too, or NULL. */
static const struct group *shared_group(const struct endpoint *endpoint,
					const struct peer_message *message)
{
	for (size_t i = message->group_count; i--;)
		ARRAY_FOREACH(group, endpoint->groups, endpoint->group_count)
			if (group->record.mlid &&
			    !memcmp(group->record.mgid, &message->groups[i], sizeof(union ibv_gid)))
				return group;
	return NULL;
}

/* The answer goes back the way that the request came, so it costs the SA nothing. */
static void peer_answer(struct endpoint *endpoint, const struct sender *sender, uint64_t tid,
			const struct group *group)
{
	struct peer_message response = {
		.kind = PEER_RESPONSE, .tid = tid, .announces = true, .group_count = 1};
	struct ibv_ah_attr target = group_target(endpoint, &group->record);

	response.groups[0] = target.grh.dgid;
	target.grh.dgid = sender->gid;
	target.dlid = sender->lid;
	target.sl = sender->sl;
	link_unicast(endpoint->link, &target, sender->qpn, &response);
}

/*
 * The SA reports neither a LID that changes while the link stays up, nor a port that leaves a
 * partition. Either makes the peer reopen its endpoints, and those that remain announce themselves.
 */
static void peer_check_paths(struct endpoint *endpoint, const struct sender *sender,
			     bool is_started)
{
	struct endpoint *sibling;

	if (!is_started) {
		path_cache_suspect(&endpoint->paths, &sender->gid, sender->lid, false);
		return;
	}
	TAILQ_FOREACH(sibling, &endpoint->port->endpoints, sibling) {
		path_cache_suspect(&sibling->paths, &sender->gid, sender->lid, true);
		absences_forget_all(&sibling->absences);
	}
}

void peers_receive(void *endpoint_context, const struct sender *sender, const void *packet,
		   size_t length)
{
	struct endpoint *endpoint = endpoint_context;
	struct peer_message message;
	const struct group *group;
	struct claim claim;

	if (peer_packet_parse(packet, length, &message) || !lid_is_unicast(sender->lid) ||
	    !gid_is_set(&sender->gid) || sender->gid.raw[0] == 0xff)
		return;
	if (gid_equal(&sender->gid, &endpoint->port->gid) &&
	    sender->qpn == link_qpn(endpoint->link))
		return; /* our own multicast */
	peer_check_paths(endpoint, sender, message.is_started);

	group = shared_group(endpoint, &message);
	claim = (struct claim){
		.origin = ACM_ORIGIN_PEER,
		.gid = sender->gid,
		.lid = sender->lid,
		.announces = message.announces,
		.news = endpoint->port->news,
	};
	if (group && settings.routes_from_peers)
		claim.group = (uint8_t)(group - endpoint->groups + 1);

	switch (message.kind) {
	case PEER_REQUEST:
		if (group && own_address_find(endpoint, &message.destination))
			peer_answer(endpoint, sender, message.tid, group);
		if (message.source.type && !own_address_find(endpoint, &message.source))
			address_overheard(endpoint, &message.source, &claim);
		break;
	case PEER_RESPONSE:
		address_answered(endpoint, message.tid, claim);
		break;
	case PEER_WITHDRAWAL:
		address_withdrawn(endpoint, &message.source, &sender->gid);
		break;
	}
}
