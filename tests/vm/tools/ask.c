/*
 * A client that starts quickly under emulation and prints each answer on one line.
 *
 *   ask SOCKET endpoints
 *   ask SOCKET SOURCE|- DESTINATION [nodelay] [sa] [pkey=N] [service=N]
 *
 * An address is a name, an IP address, lid:N or gid:GID. Exits with 0 for a path, 1 for an error
 * status and 2 when there was no proper reply.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <infiniband/acm.h>
#include <util/base.h>

static int server;
static union {
	struct acm_msg msg;
	uint8_t bytes[UINT16_MAX];
} reply;

static void connect_to(const char *path)
{
	const struct timeval patience = {.tv_sec = 60};
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	COPY_TEXT(address.sun_path, path);
	server = socket(AF_UNIX, SOCK_STREAM, 0);
	if (server < 0 || connect(server, (struct sockaddr *)&address, sizeof(address)) ||
	    setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		err(2, "%s", path);
}

static void receive(void *into, size_t size)
{
	if (size && recv(server, into, size, MSG_WAITALL) != (ssize_t)size)
		errx(2, "no reply");
}

static uint8_t transact(struct acm_msg *request, uint16_t length)
{
	const bool host_order = request->hdr.opcode == ACM_OP_RESOLVE;

	request->hdr.version = ACM_VERSION;
	request->hdr.length = host_order ? length : htons(length);
	if (send(server, request, length, MSG_NOSIGNAL) != length)
		err(2, "send");
	receive(&reply, ACM_MSG_HDR_LENGTH);
	length = host_order ? reply.msg.hdr.length : ntohs(reply.msg.hdr.length);
	if (length < ACM_MSG_HDR_LENGTH)
		errx(2, "a reply of %u bytes", length);
	receive(reply.bytes + ACM_MSG_HDR_LENGTH, length - ACM_MSG_HDR_LENGTH);
	return reply.msg.hdr.status;
}

static int list_endpoints(void)
{
	const struct acm_ep_config_data *endpoint = &reply.msg.ep_data;
	struct acm_msg request = {.hdr = {.opcode = ACM_OP_EP_QUERY, .data = {1}}};

	for (; !transact(&request, ACM_MSG_HDR_LENGTH); request.hdr.data[0]++) {
		printf("port=%u pkey=0x%04x provider=%s ", endpoint->port_num,
		       ntohs(endpoint->pkey), endpoint->prov_name);
		for (int i = 0; i < ntohs(endpoint->addr_cnt); i++)
			printf("%.64s ", endpoint->addrs[i].name);
		printf("\n");
	}
	return 0;
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static bool set_path_end(const char *text, __be16 *lid, union ibv_gid *gid)
{
	if (after(text, "lid:"))
		*lid = htons(strtoul(after(text, "lid:"), NULL, 0));
	else if (!after(text, "gid:"))
		return false;
	else if (inet_pton(AF_INET6, after(text, "gid:"), gid) != 1)
		errx(2, "%s is not a GID", text);
	return true;
}

static void set_address(struct acm_ep_addr_data *entry, const char *text, uint32_t flags)
{
	entry->flags = flags;
	if (inet_pton(AF_INET, text, entry->info.addr) == 1) {
		entry->type = ACM_EP_INFO_ADDRESS_IP;
	} else if (inet_pton(AF_INET6, text, entry->info.addr) == 1) {
		entry->type = ACM_EP_INFO_ADDRESS_IP6;
	} else {
		entry->type = ACM_EP_INFO_NAME;
		copy_text((char *)entry->info.name, ACM_MAX_ADDRESS, text);
	}
}

static void apply_option(struct acm_ep_addr_data *entry, const char *word)
{
	if (!strcmp(word, "nodelay"))
		entry->flags |= ACM_FLAGS_NODELAY;
	else if (!strcmp(word, "sa"))
		entry->flags |= ACM_FLAGS_QUERY_SA;
	else if (after(word, "pkey="))
		entry->info.path.pkey = htons(strtoul(after(word, "pkey="), NULL, 0));
	else if (after(word, "service="))
		entry->info.path.service_id = htobe64(strtoull(after(word, "service="), NULL, 0));
	else
		errx(2, "unknown option %s", word);
}

static int resolve(const char *source, const char *destination, char **options)
{
	struct acm_msg request = {.hdr.opcode = ACM_OP_RESOLVE};
	struct acm_ep_addr_data *entries = (void *)request.data;
	struct ibv_path_record *path = &entries[0].info.path;
	char dgid[INET6_ADDRSTRLEN];
	int count = 1;

	if (set_path_end(destination, &path->dlid, &path->dgid)) {
		entries[0].type = ACM_EP_INFO_PATH;
		path->reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
		set_path_end(source, &path->slid, &path->sgid);
	} else {
		set_address(&entries[0], destination, ACM_EP_FLAG_DEST);
		if (strcmp(source, "-"))
			set_address(&entries[count++], source, ACM_EP_FLAG_SOURCE);
	}
	for (; *options; options++)
		apply_option(&entries[0], *options);
	if (transact(&request, ACM_MSG_HDR_LENGTH + count * ACM_MSG_EP_LENGTH)) {
		printf("status=%u\n", reply.msg.hdr.status);
		return 1;
	}
	path = &((struct acm_ep_addr_data *)reply.msg.data)->info.path;
	for (int i = 0; i < 8; i++)
		sprintf(dgid + 5 * i, "%02x%02x%s", path->dgid.raw[2 * i],
			path->dgid.raw[2 * i + 1], i < 7 ? ":" : "");
	printf("slid=%u dlid=%u dgid=%s pkey=0x%04x sl=%u\n", ntohs(path->slid), ntohs(path->dlid),
	       dgid, ntohs(path->pkey), ntohs(path->qosclass_sl) & 0xf);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 3 || (argc == 3 && strcmp(argv[2], "endpoints")))
		errx(2, "usage: ask SOCKET endpoints | ask SOCKET SOURCE DESTINATION [OPTION...]");
	connect_to(argv[1]);
	return argc == 3 ? list_endpoints() : resolve(argv[2], argv[3], argv + 4);
}
