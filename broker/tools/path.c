#include "broker/tools/path.h"

#include <endian.h>

enum {
	CODE_MASK = 0x3f,
	PARTITION_MASK = 0x7fff,
	SL_MASK = 0xf,
	/* A choice between two SLs comes out the same this often once in a million times. */
	SL_REPEATS = 20
};

const char *path_field_name(enum path_field field)
{
	static const char *const names[PATH_FIELD_COUNT] = {
		[PATH_DGID] = "dgid",
		[PATH_SGID] = "sgid",
		[PATH_DLID] = "dlid",
		[PATH_SLID] = "slid",
		[PATH_FLOW_LABEL] = "flow label",
		[PATH_HOP_LIMIT] = "hop limit",
		[PATH_TCLASS] = "tclass",
		[PATH_REVERSIBLE] = "reversible",
		[PATH_PKEY] = "pkey",
		[PATH_SL] = "sl",
		[PATH_MTU] = "mtu",
		[PATH_RATE] = "rate",
		[PATH_PACKET_LIFETIME] = "packet lifetime",
	};

	return names[field];
}

uint32_t path_field_number(const struct ibv_path_record *path, enum path_field field)
{
	switch (field) {
	case PATH_DLID:
		return be16toh(path->dlid);
	case PATH_SLID:
		return be16toh(path->slid);
	case PATH_FLOW_LABEL:
		return be32toh(path->flowlabel_hoplimit) >> 8;
	case PATH_HOP_LIMIT:
		return be32toh(path->flowlabel_hoplimit) & 0xff;
	case PATH_TCLASS:
		return path->tclass;
	case PATH_REVERSIBLE:
		return path->reversible_numpath >> 7;
	case PATH_PKEY:
		return be16toh(path->pkey);
	case PATH_SL:
		return be16toh(path->qosclass_sl) & SL_MASK;
	case PATH_MTU:
		return path->mtu & CODE_MASK;
	case PATH_RATE:
		return path->rate & CODE_MASK;
	case PATH_PACKET_LIFETIME:
		return path->packetlifetime & CODE_MASK;
	default:
		return 0;
	}
}

const char *path_field_format(const struct ibv_path_record *path, enum path_field field,
			      char text[KEY_TEXT_SIZE])
{
	if (field == PATH_DGID || field == PATH_SGID)
		return inet_ntop(AF_INET6, field == PATH_DGID ? &path->dgid : &path->sgid, text,
				 KEY_TEXT_SIZE);
	snprintf(text, KEY_TEXT_SIZE,
		 field == PATH_PKEY || field == PATH_FLOW_LABEL ? "0x%x" : "%u",
		 path_field_number(path, field));
	return text;
}

unsigned path_mtu_bytes(const struct ibv_path_record *path)
{
	const uint32_t code = path_field_number(path, PATH_MTU);

	return code >= IBV_MTU_256 && code <= IBV_MTU_4096 ? 128U << code : 0;
}

/* The speeds as they are sold. libibverbs gives signalling rates, and lacks the newest codes. */
unsigned path_rate_mbps(const struct ibv_path_record *path)
{
	static const unsigned rates[] = {
		0,	0,	2500,  10000,  30000,  5000,   20000,	40000,	60000,
		80000,	120000, 14000, 56000,  112000, 168000, 25000,	100000, 200000,
		300000, 28000,	50000, 400000, 600000, 800000, 1200000,
	};
	const uint32_t code = path_field_number(path, PATH_RATE);

	return code < ARRAY_SIZE(rates) ? rates[code] : 0;
}

static bool is_within(unsigned value, unsigned limit)
{
	return value && value <= limit;
}

static bool field_differs(const struct ibv_path_record *path, const struct ibv_path_record *from_sa,
			  enum path_source source, enum path_field field)
{
	const uint32_t ours = path_field_number(path, field);
	const uint32_t theirs = path_field_number(from_sa, field);

	switch (field) {
	case PATH_DGID:
		return memcmp(&path->dgid, &from_sa->dgid, sizeof(path->dgid));
	case PATH_SGID:
		return memcmp(&path->sgid, &from_sa->sgid, sizeof(path->sgid));
	case PATH_DLID:
	case PATH_SLID:
		return ours != theirs;
	case PATH_PKEY:
		return (ours ^ theirs) & PARTITION_MASK;
	case PATH_SL:
		return ours != theirs && source != PATH_FROM_PEER && source != PATH_FROM_LOOPBACK;
	case PATH_MTU:
	case PATH_RATE:
		if (ours == theirs || source == PATH_FROM_LOOPBACK)
			return false;
		if (source == PATH_FROM_SA || source == PATH_FROM_FILE)
			return true;
		if (field == PATH_MTU)
			return !is_within(path_mtu_bytes(path), path_mtu_bytes(from_sa));
		return !is_within(path_rate_mbps(path), path_rate_mbps(from_sa));
	default:
		return ours != theirs && source == PATH_FROM_SA;
	}
}

bool path_differs(const struct ibv_path_record *path, const struct ibv_path_record *from_sa,
		  enum path_source source, char text[PATH_DIFFERENCES_SIZE])
{
	text[0] = '\0';
	for (enum path_field field = 0; field < PATH_FIELD_COUNT; field++) {
		char ours[KEY_TEXT_SIZE], theirs[KEY_TEXT_SIZE];
		const size_t used = strlen(text);

		if (field_differs(path, from_sa, source, field))
			snprintf(text + used, PATH_DIFFERENCES_SIZE - used,
				 "%s%s is %s, the SA says %s", used ? "; " : "",
				 path_field_name(field), path_field_format(path, field, ours),
				 path_field_format(from_sa, field, theirs));
	}
	return text[0];
}

int path_compare_with_sa(const struct ibv_path_record *path, enum path_source source,
			 path_ask_fn *ask, void *context, struct ibv_path_record *from_sa,
			 char text[PATH_DIFFERENCES_SIZE])
{
	int error = ask(context, from_sa);
	struct ibv_path_record ours = *path, again;

	if (error || !path_differs(path, from_sa, source, text))
		return error;
	ours.qosclass_sl = from_sa->qosclass_sl;
	if (!path_differs(&ours, from_sa, source, text))
		for (unsigned i = 0; i < SL_REPEATS; i++) {
			error = ask(context, &again);
			if (error || field_differs(&again, from_sa, PATH_FROM_SA, PATH_SL))
				return error;
		}
	path_differs(path, from_sa, source, text);
	return 0;
}
