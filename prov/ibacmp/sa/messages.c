/* SA requests and replies, laid out as in chapters 13 to 15 of the InfiniBand specification. */
#include "messages.h"

#define PATH_MASK_NUMPATH (1ULL << 12)

enum {
	LID_PERMISSIVE = 0xffff,
	OMNI_PATH_COMPANY = 0x00066a,
};

static void sa_build(struct umad_sa_packet *packet, uint8_t method, uint16_t attribute,
		     const void *record, size_t size)
{
	*packet = (struct umad_sa_packet){
		.mad_hdr.base_version = UMAD_BASE_VERSION,
		.mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.mad_hdr.class_version = UMAD_SA_CLASS_VERSION,
		.mad_hdr.method = method,
		.mad_hdr.attr_id = htobe16(attribute),
	};
	if (size)
		memcpy(packet->data, record, size);
}

void sa_build_path_query(struct umad_sa_packet *packet, const struct path_question *question)
{
	struct ibv_path_record record = question->record;

	sa_build(packet, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, &record, sizeof(record));
	packet->comp_mask = acm_path_comp_mask(&record) | htobe64(question->components);
}

void sa_build_table_query(struct umad_sa_packet *packet, const struct path_question *question)
{
	sa_build_path_query(packet, question);
	packet->mad_hdr.method = UMAD_SA_METHOD_GET_TABLE;
	packet->comp_mask |= htobe64(PATH_MASK_NUMPATH);
}

struct umad_sa_mcmember_record sa_group_record(const union ibv_gid *port_gid, uint16_t pkey,
					       uint8_t rate, uint8_t mtu)
{
	const uint16_t partition = pkey | PKEY_FULL_MEMBER;
	struct umad_sa_mcmember_record group = {
		.mgid = {0xff, 0x15, 0x40, 0x01, (uint8_t)(partition >> 8), (uint8_t)partition, 0,
			 rate, mtu},
		.qkey = htobe32(UMAD_QKEY),
		.pkey = htobe16(pkey),
		.mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, mtu),
		.rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, rate),
		.scope_state = umad_sa_mcm_set_scope_state(UMAD_SA_MCM_ADDR_SCOPE_SITE_LOCAL,
							   UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER),
	};

	memcpy(group.portgid, port_gid, sizeof(group.portgid));
	return group;
}

void sa_build_join(struct umad_sa_packet *packet, const struct umad_sa_mcmember_record *group)
{
	sa_build(packet, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, group, sizeof(*group));
	/* Enough for the SA to create the group if this is its first member. */
	packet->comp_mask = htobe64(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
				    UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY |
				    UMAD_SA_MCM_COMP_MASK_MTU_SEL | UMAD_SA_MCM_COMP_MASK_MTU |
				    UMAD_SA_MCM_COMP_MASK_RATE_SEL | UMAD_SA_MCM_COMP_MASK_RATE |
				    UMAD_SA_MCM_COMP_MASK_TCLASS | UMAD_SA_MCM_COMP_MASK_SL |
				    UMAD_SA_MCM_COMP_MASK_FLOW_LABEL | UMAD_SA_MCM_COMP_MASK_SCOPE |
				    UMAD_SA_MCM_COMP_MASK_JOIN_STATE);
}

void sa_build_class_query(struct umad_sa_packet *packet)
{
	sa_build(packet, UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, NULL, 0);
}

static uint8_t sa_reply_status(const struct acm_sa_mad *reply, uint8_t method, uint16_t attribute)
{
	const struct umad_hdr *header = &reply->sa_mad.mad_hdr;
	const uint16_t status = be16toh(header->status);

	if (reply->umad.status)
		return reply->umad.status == ETIMEDOUT ? ACM_STATUS_ETIMEDOUT : ACM_STATUS_ENOTCONN;
	if (status & UMAD_STATUS_BUSY)
		return ACM_STATUS_ETIMEDOUT;
	/* The low byte is the MAD layer's: a host whose SM has stopped answers with 0x0c. */
	if (status & ~UMAD_STATUS_CLASS_MASK || header->base_version != UMAD_BASE_VERSION ||
	    header->mgmt_class != UMAD_CLASS_SUBN_ADM || header->method != method ||
	    header->attr_id != htobe16(attribute))
		return ACM_STATUS_ENOTCONN;
	switch (status >> 8) {
	case UMAD_SA_STATUS_SUCCESS:
		return ACM_STATUS_SUCCESS;
	case UMAD_SA_STATUS_NO_RESOURCES:
		return ACM_STATUS_ENOMEM;
	case UMAD_SA_STATUS_NO_RECORDS:
	case UMAD_SA_STATUS_INVALID_GID:
		return ACM_STATUS_ENODATA;
	default:
		return ACM_STATUS_EINVAL;
	}
}

uint16_t sa_mad_status(const struct acm_sa_mad *reply)
{
	return reply->umad.status ? 0 : be16toh(reply->sa_mad.mad_hdr.status);
}

static enum acm_cause failure_cause(const struct acm_sa_mad *reply, uint8_t status)
{
	if (!status)
		return ACM_CAUSE_NONE;
	if (status == ACM_STATUS_ENODATA)
		return ACM_CAUSE_NO_PATH;
	if (reply->umad.status)
		return ACM_CAUSE_SA_SILENT;
	if (sa_mad_status(reply) == UMAD_STATUS_ATTR_NOT_SUPPORTED)
		return ACM_CAUSE_SA_ABSENT;
	return sa_mad_status(reply) ? ACM_CAUSE_SA_REFUSED : ACM_CAUSE_SA_BAD_REPLY;
}

/* Asked for a link-local GID, the SA answers with the subnet's own prefix. */
static bool gid_answers(const union ibv_gid *asked, const union ibv_gid *given)
{
	if (!gid_is_set(asked))
		return gid_is_set(given);
	return asked->global.interface_id == given->global.interface_id &&
	       (asked->global.subnet_prefix == given->global.subnet_prefix ||
		asked->global.subnet_prefix == htobe64(LINK_LOCAL_PREFIX));
}

static bool lid_answers(__be16 asked, __be16 given)
{
	return given && (!asked || asked == given);
}

/* Where a LID needs more than 16 bits, Omni-Path's manager puts both LIDs in place of the GUIDs. */
static bool has_extended_lids(const struct ibv_path_record *path)
{
	const uint64_t source = be64toh(path->sgid.global.interface_id);
	const uint64_t destination = be64toh(path->dgid.global.interface_id);

	return source >> 24 == (uint64_t)OMNI_PATH_COMPANY << 16 &&
	       destination >> 24 == source >> 24 &&
	       MAX((uint32_t)source, (uint32_t)destination) >= LID_FIRST_MULTICAST;
}

static bool ends_answer(const struct ibv_path_record *question, const struct ibv_path_record *path)
{
	const bool to_group = path->dgid.raw[0] == 0xff;

	if (!lid_answers(question->dlid, path->dlid))
		return false;
	if (has_extended_lids(path))
		return true;
	if (!gid_answers(&question->dgid, &path->dgid) ||
	    to_group == lid_is_unicast(be16toh(path->dlid)))
		return false;
	/* A record for a group only echoes the source, and that may be half empty. */
	return to_group || (gid_answers(&question->sgid, &path->sgid) &&
			    lid_answers(question->slid, path->slid));
}

static bool path_answers(const struct ibv_path_record *question, const struct ibv_path_record *path)
{
	const int sl = be16toh(question->qosclass_sl) & SL_MASK;
	const uint8_t mtu = umad_sa_get_rate_mtu_or_life(path->mtu);

	if (!ends_answer(question, path))
		return false;
	if (question->pkey && !pkey_same_partition(question->pkey, path->pkey))
		return false;
	if (sl && sl != (be16toh(path->qosclass_sl) & SL_MASK))
		return false;
	return mtu >= IBV_MTU_256 && umad_sa_get_rate_mtu_or_life(path->rate) >= IBV_RATE_2_5_GBPS;
}

struct outcome sa_parse_path(const struct acm_sa_mad *reply, const struct ibv_path_record *question,
			     struct ibv_path_record *path)
{
	uint8_t status = sa_reply_status(reply, UMAD_METHOD_GET_RESP, UMAD_SA_ATTR_PATH_REC);

	memcpy(path, reply->sa_mad.data, sizeof(*path));
	if (!status && !path_answers(question, path))
		status = ACM_STATUS_ENOTCONN;
	return (struct outcome){.status = status,
				.cause = (uint8_t)failure_cause(reply, status),
				.mad_status = sa_mad_status(reply),
				.origin = ACM_ORIGIN_SA};
}

uint8_t sa_parse_table(const struct acm_sa_mad *reply, struct sa_table *table)
{
	const uint8_t status =
		sa_reply_status(reply, UMAD_SA_METHOD_GET_TABLE_RESP, UMAD_SA_ATTR_PATH_REC);

	*table = (struct sa_table){.stride = be16toh(reply->sa_mad.attr_offset) * sizeof(uint64_t)};
	table->records = acm_sa_mad_records(reply, &table->length);
	if (!status && (!table->records || table->stride < sizeof(struct ibv_path_record)))
		return ACM_STATUS_ENODATA;
	return status;
}

bool sa_table_next(struct sa_table *table, const struct ibv_path_record *question,
		   struct ibv_path_record *path)
{
	while (table->at + sizeof(*path) <= table->length) {
		memcpy(path, table->records + table->at, sizeof(*path));
		table->at += table->stride;
		if (path_answers(question, path))
			return true;
	}
	return false;
}

uint8_t sa_parse_join(const struct acm_sa_mad *reply, const struct umad_sa_mcmember_record *asked,
		      struct umad_sa_mcmember_record *group)
{
	const uint8_t status =
		sa_reply_status(reply, UMAD_METHOD_GET_RESP, UMAD_SA_ATTR_MCMEMBER_REC);
	struct umad_sa_mcmember_record record;

	if (status)
		return status;
	memcpy(&record, reply->sa_mad.data, sizeof(record));
	if (memcmp(record.mgid, asked->mgid, sizeof(record.mgid)) ||
	    !pkey_same_partition(record.pkey, asked->pkey) ||
	    be16toh(record.mlid) < LID_FIRST_MULTICAST || record.mlid == htobe16(LID_PERMISSIVE))
		return ACM_STATUS_ENOTCONN;
	*group = record;
	return ACM_STATUS_SUCCESS;
}

uint8_t sa_parse_class(const struct acm_sa_mad *reply, bool *has_qos)
{
	const uint8_t status =
		sa_reply_status(reply, UMAD_METHOD_GET_RESP, UMAD_ATTR_CLASS_PORT_INFO);
	struct umad_class_port_info info;

	if (status)
		return status;
	memcpy(&info, reply->sa_mad.data, sizeof(info));
	*has_qos = umad_class_cap_mask2(&info) & UMAD_SA_CAP_MASK2_IS_QOS_SUP;
	return ACM_STATUS_SUCCESS;
}
