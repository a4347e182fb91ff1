/* What the test providers share. */
#ifndef TESTS_PROVIDERS_SIMPLE_H
#define TESTS_PROVIDERS_SIMPLE_H

#include <endian.h>

#include <infiniband/acm_prov.h>
#include <util/base.h>

enum {
	PUPPET_LID = 1000,
	ORDER_SIZE = ACM_MAX_ADDRESS + 1
};

/* An order is the destination's name, or "" if it has none. */
static inline void read_order(const struct acm_msg *msg, char order[ORDER_SIZE])
{
	struct acm_ep_addr_data destination;

	memcpy(&destination, msg->data + msg->hdr.dst_index * sizeof(destination),
	       sizeof(destination));
	memset(order, 0, ORDER_SIZE);
	if (destination.type == ACM_EP_INFO_NAME)
		memcpy(order, destination.info.name, ACM_MAX_ADDRESS);
}

/* The tests tell providers, and outcomes, apart by the destination LID. */
static inline struct acm_msg answer_with_lid(uint16_t dlid)
{
	const struct acm_ep_addr_data entry = {.type = ACM_EP_INFO_PATH,
					       .info.path.dlid = htobe16(dlid)};
	struct acm_msg answer = {.hdr.length = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH};

	memcpy(answer.data, &entry, sizeof(entry));
	return answer;
}

static inline int respond_with_lid(uint64_t id, uint16_t dlid)
{
	struct acm_msg answer = answer_with_lid(dlid);

	return acm_resolve_response(id, &answer);
}

#define DEFINE_PROVIDER(...)                                                              \
	int provider_query(struct acm_provider **info, uint32_t *version)                 \
	{                                                                                 \
		static struct acm_provider table = {                                      \
			.size = sizeof(table), .version = ACM_PROV_VERSION, __VA_ARGS__}; \
                                                                                          \
		*info = &table;                                                           \
		*version = table.version;                                                 \
		return 0;                                                                 \
	}

#endif
