/* ib_acme -d: resolves each destination from each source, and prints the paths. */
#include <err.h>
#include <errno.h>
#include <netdb.h>

#include <util/escape.h>

#include "broker/tools/ib_acme/acme.h"
#include "broker/tools/path.h"
#include "ipc/options/line_reader.h"

enum {
	ONE_REVERSIBLE_PATH = IBV_PATH_RECORD_REVERSIBLE | 1
};

/* The resolver reads 10.0.3 as 10.0.0.3 and 10.0.0.010 as 10.0.0.8, which are other hosts. */
static bool is_mistyped_ip(const char *word)
{
	const struct acm_key key = key_parse(word);
	struct in_addr lenient;

	return !key_is_ip(&key) && strchr(word, '.') &&
	       (inet_aton(word, &lenient) || !word[strspn(word, "0123456789./,: ")]);
}

static const char *guess_meaning(const char *word, bool is_known)
{
	uint64_t lid;

	if (number_read(word, 10, 0, UINT16_MAX, &lid))
		return "was taken for an IP address; for a LID, add -f l";
	if (is_known)
		return strchr(word, ':') ? "was taken for an IPv6 address; for a GID, add -f g"
					 : NULL;
	if (is_mistyped_ip(word) || strchr(word, ':'))
		return "is not an IP address; give one such as 10.0.0.3, with no prefix length, or "
		       "a "
		       "range such as '10.0.0.[3,4]'";
	return "has no IP address that this host knows; for a name of ibacm's, add -f n and -s "
	       "with "
	       "one of this host's names";
}

void address_settle(struct address *address, enum address_format format, const char *word)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *found;

	*address = (struct address){.format = format, .text = word};
	if (format != FORMAT_UNSPECIFIED)
		return;
	/* rdma-core's ib_acme takes any other word for a LID, and scripts expect that error. */
	address->format = FORMAT_LID;
	if (!is_mistyped_ip(word) && !getaddrinfo(word, NULL, &hints, &found)) {
		if (!getnameinfo(found->ai_addr, found->ai_addrlen, address->looked_up,
				 sizeof(address->looked_up), NULL, 0, NI_NUMERICHOST)) {
			/* The protocol has no room for an IPv6 scope. */
			address->looked_up[strcspn(address->looked_up, "%")] = '\0';
			address->format = FORMAT_IP;
			address->text = address->looked_up;
		}
		freeaddrinfo(found);
	}
	address->hint = guess_meaning(word, address->format == FORMAT_IP);
}

static int bad_address(const char *role, const char *text)
{
	printf("inet_pton error on %s address (%s): 0x0\n", role, text);
	return -EINVAL;
}

int address_to_entry(struct acm_ep_addr_data *entry, enum address_format format, const char *text,
		     const char *role)
{
	const struct acm_key key = key_parse(text);

	if (format == FORMAT_IP) {
		entry->type = key.type;
		memcpy(entry->info.addr, key.bytes, sizeof(key.bytes));
		return key_is_ip(&key) ? 0 : bad_address(role, text);
	}
	/* As it was typed, since rdma-core's ibacm tells upper case from lower. */
	entry->type = ACM_EP_INFO_NAME;
	if (strlen(text) > sizeof(entry->info.name)) {
		printf("%s name is longer than %zu bytes (%s)\n", role, sizeof(entry->info.name),
		       text);
		return -ENAMETOOLONG;
	}
	memcpy(entry->info.name, text, strlen(text));
	return 0;
}

/* These two build a request and return its number of entries, or 0 having said what is wrong. */
static size_t request_by_address(struct acm_msg *request, enum address_format format,
				 const char *source, const char *destination)
{
	struct acm_ep_addr_data *first = message_entries(request), *last = first + (source != NULL);

	first->flags = ACM_EP_FLAG_SOURCE;
	last->flags = ACM_EP_FLAG_DEST;
	if ((source && address_to_entry(first, format, source, "source")) ||
	    address_to_entry(last, format, destination, "destination"))
		return 0;
	if (first->type != last->type) {
		puts("source and destination address families don't match");
		return 0;
	}
	return source ? 2 : 1;
}

/* Neither the start of a longer word nor a number that wraps round may lead to some other port. */
static int lid_parse(__be16 *lid, const char *text, const char *role)
{
	uint64_t number;

	if (!number_read(text, 10, 0, UINT64_MAX, &number)) {
		printf("ib_acm_resolve_path failed: %s\n", strerror(EADDRNOTAVAIL));
		return -EINVAL;
	}
	*lid = htobe16((uint16_t)number);
	if (number <= UINT16_MAX)
		return 0;
	printf("%s LID is out of range (%s)\n", role, text);
	return -ERANGE;
}

static int gid_parse(union ibv_gid *gid, const char *text, const char *role)
{
	return inet_pton(AF_INET6, text, gid->raw) == 1 ? 0 : bad_address(role, text);
}

static size_t request_by_path(struct acm_msg *request, enum address_format format,
			      const char *source, const char *destination)
{
	struct acm_ep_addr_data *entry = message_entries(request);
	struct ibv_path_record *path = &entry->info.path;

	entry->type = ACM_EP_INFO_PATH;
	path->reversible_numpath = ONE_REVERSIBLE_PATH;
	if (format == FORMAT_LID)
		return !(source && lid_parse(&path->slid, source, "source")) &&
		       !lid_parse(&path->dlid, destination, "dest");
	return !(source && gid_parse(&path->sgid, source, "source")) &&
	       !gid_parse(&path->dgid, destination, "dest");
}

/* Gives the path in the reply, and the source if the daemon picked one, else type 0. */
static int ask_for_path(struct service *service, struct acm_msg *request, size_t entry_count,
			struct ibv_path_record *path, struct acm_key *source)
{
	const struct reply *reply = &service->reply;
	int error;

	request->hdr.opcode = ACM_OP_RESOLVE;
	error = service_ask(service, request, entry_count);
	if (error)
		return error;
	error = -EPROTO;
	*source = (struct acm_key){0};
	for (size_t at = ACM_MSG_HDR_LENGTH; at + ACM_MSG_EP_LENGTH <= reply->length;
	     at += ACM_MSG_EP_LENGTH) {
		struct acm_ep_addr_data entry;

		memcpy(&entry, reply->bytes + at, sizeof(entry));
		if (entry.type == ACM_EP_INFO_PATH && error) {
			*path = entry.info.path;
			error = 0;
		} else if (entry.type != ACM_EP_INFO_PATH && entry.flags & ACM_EP_FLAG_SOURCE) {
			*source = key_make(entry.type, entry.info.addr);
		}
	}
	return error;
}

static bool resolve_once(struct service *service, const struct job *job, const char *source,
			 const struct address *destination, struct ibv_path_record *path)
{
	const enum address_format format = destination->format;
	const bool by_path = format == FORMAT_LID || format == FORMAT_GID;
	struct acm_msg request = {0};
	const size_t entry_count = (by_path ? request_by_path : request_by_address)(
		&request, format, source, destination->text);
	char text[KEY_TEXT_SIZE], escaped[4 * KEY_TEXT_SIZE];
	struct acm_key picked;
	int error;

	if (!entry_count)
		return false;
	if (job->cached_only)
		message_entries(&request)[entry_count - 1].flags |= ACM_FLAGS_NODELAY;
	error = ask_for_path(service, &request, entry_count, path, &picked);
	if (error)
		printf("ib_acm_resolve_%s failed: %s\n",
		       by_path ? "path" : (format == FORMAT_IP ? "ip" : "name"), strerror(-error));
	else if (picked.type && job->repetitions == 1)
		printf("Source: %s\n",
		       escape_text(escaped, sizeof(escaped), key_format(&picked, text)));
	return !error;
}

struct verification {
	struct service *service;
	const struct ibv_path_record *path;
};

/*
 * Asks where the path's LID leads today. A question with the path's MTU and rate in it could only
 * be echoed, and one by GID might be answered with another of the port's LIDs.
 */
static int ask_sa(void *context, struct ibv_path_record *from_sa)
{
	const struct verification *verification = context;
	const struct ibv_path_record *path = verification->path;
	struct acm_msg request = {0};
	struct acm_key unused;

	*message_entries(&request) = (struct acm_ep_addr_data){
		.flags = ACM_FLAGS_QUERY_SA,
		.type = ACM_EP_INFO_PATH,
		.info.path = {.sgid = path->sgid,
			      .slid = path->slid,
			      .dlid = path->dlid,
			      .pkey = path->pkey,
			      .reversible_numpath = ONE_REVERSIBLE_PATH},
	};
	return ask_for_path(verification->service, &request, 1, from_sa, &unused);
}

static bool path_verify(struct service *service, const struct ibv_path_record *path)
{
	const bool is_loopback = !memcmp(&path->dgid, &path->sgid, sizeof(path->dgid));
	char difference[PATH_DIFFERENCES_SIZE];
	struct ibv_path_record from_sa;
	const int error = path_compare_with_sa(
		path, is_loopback ? PATH_FROM_LOOPBACK : PATH_FROM_UNKNOWN, ask_sa,
		&(struct verification){service, path}, &from_sa, difference);

	if (error || *difference) {
		printf("SA verification: failed %s\n", error ? strerror(-error) : difference);
		return false;
	}
	puts("SA verification: success");
	return true;
}

static void path_print(const struct ibv_path_record *path)
{
	puts("Path information");
	for (enum path_field field = 0; field < PATH_FIELD_COUNT; field++) {
		char text[KEY_TEXT_SIZE];

		printf("  %s: %s\n", path_field_name(field), path_field_format(path, field, text));
	}
}

static bool resolve_pair(struct service *service, const struct job *job, const char *source,
			 const struct address *destination)
{
	bool always_resolved = true, resolved = false;
	struct ibv_path_record path;

	printf("Destination: %s\n", destination->text);
	if (source)
		printf("Source: %s\n", source);
	for (long i = 0; i < job->repetitions; i++) {
		resolved = resolve_once(service, job, source, destination, &path);
		always_resolved &= resolved;
	}
	if (resolved)
		path_print(&path);
	if (resolved && job->verify)
		always_resolved &= path_verify(service, &path);
	putchar('\n');
	return always_resolved;
}

/* On standard error, which scripts do not parse, and once for a whole range. */
static void hint_once(const char *word, const char *hint)
{
	static const char *last;
	char shown[4 * RANGE_MAX_NAME_LENGTH];

	if (!hint || hint == last)
		return;
	last = hint;
	fflush(stdout);
	warnx("'%s' %s", escape_text(shown, sizeof(shown), word), hint);
}

static const char *lid_hint(const struct job *job, const char *word)
{
	uint64_t lid;

	if (job->format != FORMAT_LID || number_read(word, 10, 0, UINT64_MAX, &lid))
		return NULL;
	return "is not a LID; give a number such as 26 or 0x1a, or a range such as '[3,7-9]'";
}

bool resolve_all(struct service *service, const struct job *job)
{
	bool all_resolved = true;

	printf("Service: %s\n", service->name);
	ARRAY_FOREACH(source, job->sources.items, job->sources.count)
		hint_once(*source, lid_hint(job, *source));
	ARRAY_FOREACH(word, job->destinations.items, job->destinations.count) {
		struct address destination;
		bool resolved;

		address_settle(&destination, job->format, *word);
		resolved = job->sources.count || resolve_pair(service, job, NULL, &destination);
		ARRAY_FOREACH(source, job->sources.items, job->sources.count)
			resolved &= resolve_pair(service, job, *source, &destination);
		if (!resolved)
			hint_once(*word,
				  destination.hint ? destination.hint : lid_hint(job, *word));
		if (!resolved && job->format == FORMAT_NAME && !job->sources.count)
			hint_once(*word, "is a name, so add -s with one of this host's names; "
					 "`ib_acme -e` lists them");
		all_resolved &= resolved;
	}
	return all_resolved;
}
