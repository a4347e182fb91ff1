/* One connection: asking for a host's path, and checking that the reply is that host's. */
#include "acmload.h"

/* What OpenSM gives for every path between two of ibsim's hosts: exactly 2048 bytes and 10 Gb/s. */
enum {
	PATH_MTU = 0x84,
	PATH_RATE = 0x83,
	DEFAULT_PKEY = 0xffff
};

/* rdma_cm puts the port number in the service id. */
enum {
	TCP_SERVICE = 0x01060000,
	FIRST_EPHEMERAL_PORT = 32768,
	EPHEMERAL_PORTS = 28232
};

static uint64_t service_next(void)
{
	static _Atomic unsigned asked;

	if (settings.has_ephemeral_ports)
		return TCP_SERVICE + FIRST_EPHEMERAL_PORT + asked++ % EPHEMERAL_PORTS;
	return settings.port ? TCP_SERVICE + (uint64_t)settings.port : 0;
}

struct ibv_path_record path_wanted(uint16_t host)
{
	struct ibv_path_record path = {.service_id = htobe64(service_next()),
				       .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1};

	if (settings.by_gid)
		path.dgid = host_gid(host);
	else
		path.dlid = htobe16(host);
	if (settings.by_gid || settings.asks_sa) {
		path.sgid = host_gid(settings.source_host);
		path.pkey = htobe16(DEFAULT_PKEY);
	}
	return path;
}

bool path_leads_to(const struct ibv_path_record *path, uint16_t host)
{
	const union ibv_gid gid = host_gid(host), own = host_gid(settings.source_host);

	if (path->dlid != htobe16(host) || memcmp(&path->dgid, &gid, sizeof(gid)))
		return false;
	/* The floor makes up no more than that. */
	if (!settings.by_gid && !settings.asks_sa)
		return true;
	return path->slid == htobe16(settings.source_host) &&
	       !memcmp(&path->sgid, &own, sizeof(own)) && path->pkey == htobe16(DEFAULT_PKEY) &&
	       !path->qosclass_sl && path->mtu == PATH_MTU && path->rate == PATH_RATE;
}

void client_connect(struct client *client)
{
	const struct timeval wait = {.tv_sec = settings.wait_s};

	client->fd = socket(AF_UNIX, settings.asks_sa ? SOCK_SEQPACKET : SOCK_STREAM, 0);
	setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));
	setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	if (connect(client->fd, (struct sockaddr *)&settings.address, sizeof(settings.address)))
		close_fd(&client->fd);
}

void client_send(struct client *client, uint16_t host)
{
	const bool has_source = settings.by_ip && settings.source_host;
	struct message request = {.header = {.version = ACM_VERSION,
					     .opcode = ACM_OP_RESOLVE,
					     .length = MESSAGE_SIZE(1 + has_source)}};

	if (has_source)
		request.entries[0] = host_ip_entry(ACM_EP_FLAG_SOURCE, settings.source_host);
	if (settings.by_ip) {
		request.entries[has_source] = host_ip_entry(ACM_EP_FLAG_DEST, host);
	} else {
		request.entries[0].type = ACM_EP_INFO_PATH;
		request.entries[0].info.path = path_wanted(host);
	}
	client->host = host;
	client->received = 0;
	client->sent_at = clock_ns(CLOCK_MONOTONIC);
	client->tid = request.header.tid = client->sent_at ^ (uint64_t)client->fd << 48;
	if (settings.asks_sa)
		sa_send(client);
	else
		send(client->fd, &request, request.header.length, MSG_NOSIGNAL);
}

static bool path_is_right(const struct client *client)
{
	const bool gets_source = settings.by_ip && !settings.source_host;
	const struct acm_ep_addr_data *entries = client->reply.entries;

	if (gets_source &&
	    (entries[1].flags != ACM_EP_FLAG_SOURCE || entries[1].type != ACM_EP_INFO_ADDRESS_IP))
		return false;
	return client->received == MESSAGE_SIZE(1U + gets_source) &&
	       entries[0].type == ACM_EP_INFO_PATH && entries[0].flags == PATH_REPLY_FLAGS &&
	       path_leads_to(&entries[0].info.path, client->host);
}

static enum outcome daemon_read(struct client *client)
{
	const struct acm_hdr *header = &client->reply.header;
	const ssize_t size = recv(client->fd, (char *)&client->reply + client->received,
				  sizeof(client->reply) - client->received, 0);

	if (size <= 0)
		return LOST;
	client->received += size;
	if (client->received < sizeof(*header))
		return PARTIAL;
	if (header->version != ACM_VERSION || (header->opcode & ACM_OP_MASK) != ACM_OP_RESOLVE ||
	    header->tid != client->tid || header->length > sizeof(client->reply) ||
	    header->length < client->received)
		return BAD_REPLY;
	if (client->received < header->length)
		return PARTIAL;
	if (header->status)
		return BAD_STATUS;
	return path_is_right(client) ? GOOD : BAD_REPLY;
}

enum outcome client_read(struct client *client)
{
	return settings.asks_sa ? sa_read(client) : daemon_read(client);
}

enum outcome client_resolve(struct client *client, uint16_t host)
{
	enum outcome outcome = PARTIAL;

	client_send(client, host);
	while (outcome == PARTIAL)
		outcome = client_read(client);
	return outcome;
}
