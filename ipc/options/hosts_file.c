/* Reads the acm_hosts preload format: a name or IP address, then its GID. */
#include <errno.h>
#include <inttypes.h>

#include <util/table.h>

#include "ipc/options/address_word.h"
#include "ipc/options/preload.h"

struct host {
	struct table_link link;
	STAILQ_ENTRY(host) in_order;
	uint64_t line;
	union ibv_gid gid;
	struct acm_key key;
};

struct hosts {
	struct table by_key;
	STAILQ_HEAD(, host) in_order;
};

static uint64_t host_hash(const struct table_link *link)
{
	const struct host *host = CONTAINER_OF(link, struct host, link);

	return hash_bytes(&host->key, sizeof(host->key));
}

static void host_free(struct table_link *link)
{
	free(CONTAINER_OF(link, struct host, link));
}

/* 00:02:c9:03:00:01:23:45 has the eight groups of an IPv6 address. */
static bool is_guid_with_colons(const char *word)
{
	size_t at = 0;

	while (word[at] && (word[at] == ':') == (at % 3 == 2))
		at++;
	return !word[at] && at == strlen("00:02:c9:03:00:01:23:45");
}

static bool is_ipv4_mapped(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix && be64toh(gid->global.interface_id) >> 32 == 0xffff;
}

static bool host_parse(struct line_reader *reader, struct host *host)
{
	const size_t count = line_split(reader);

	if (count == 1)
		line_error(reader, "this line needs a name or IP address and then a GID, as in "
				   "`node1 fe80::2:c903:1:2345`");
	if (count < 2 || !address_word_read(reader, &host->key))
		return false;
	if (inet_pton(AF_INET6, reader->words[1], host->gid.raw) != 1 ||
	    !host->gid.global.interface_id || host->gid.raw[0] == 0xff) {
		line_error(reader,
			   "\"%.60s\" is not a port's GID; write it like fe80::2:c903:1:2345",
			   reader->words[1]);
		return false;
	}
	if (is_guid_with_colons(reader->words[1])) {
		line_doubt(reader,
			   "%s is a GUID, so the line is ignored; a GID is the subnet prefix and "
			   "the GUID, as in fe80::2:c903:1:2345",
			   reader->words[1]);
		return false;
	}
	if (is_ipv4_mapped(&host->gid))
		line_doubt(reader,
			   "%s is a RoCE GID, to which the SA has no path; give the GID of an "
			   "InfiniBand port, as in fe80::2:c903:1:2345",
			   reader->words[1]);
	line_doubt_surplus(reader, count, 2);
	host->line = reader->number;
	return true;
}

static int host_add(struct hosts *hosts, struct line_reader *reader, const struct host *parsed)
{
	struct host *host;

	TABLE_FOREACH_MATCH(link, &hosts->by_key, host_hash(&parsed->link)) {
		host = CONTAINER_OF(link, struct host, link);
		if (!key_equal(&host->key, &parsed->key))
			continue;
		if (memcmp(&host->gid, &parsed->gid, sizeof(host->gid)))
			line_doubt(reader,
				   "%s had another GID on line %" PRIu64 "; the later line wins",
				   reader->words[0], host->line);
		host->gid = parsed->gid;
		host->line = parsed->line;
		return 0;
	}
	if (hosts->by_key.count == HOSTS_FILE_MAX_LINES) {
		line_error(reader, "there may be only %d addresses", HOSTS_FILE_MAX_LINES);
		return 0;
	}
	host = malloc(sizeof(*host));
	if (!host)
		return -ENOMEM;
	*host = *parsed;
	table_add(&hosts->by_key, &host->link, host_hash);
	STAILQ_INSERT_TAIL(&hosts->in_order, host, in_order);
	return 0;
}

int hosts_file_read(FILE *file, const char *name, host_fn *each, void *context,
		    struct diagnostics *diagnostics)
{
	struct hosts hosts = {.in_order = STAILQ_HEAD_INITIALIZER(hosts.in_order)};
	struct line_reader reader = {.file = file, .name = name, .diagnostics = diagnostics};
	struct host parsed = {0};
	int error;

	while (line_next(&reader))
		if (host_parse(&reader, &parsed))
			reader.error = host_add(&hosts, &reader, &parsed);
	error = line_reader_close(&reader);
	for (const struct host *host = STAILQ_FIRST(&hosts.in_order); host && each && !error;
	     host = STAILQ_NEXT(host, in_order))
		each(context, &host->key, &host->gid);
	table_clear(&hosts.by_key, host_free);
	return error;
}
