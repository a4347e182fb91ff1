/*
 * The messages that clients exchange with ibacm. Names and layouts are those that librdmacm and
 * existing providers were built with, and never change.
 */
#ifndef ACM_H
#define ACM_H

#include <infiniband/sa.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ACM_VERSION 1

/* Sizes, in bytes. */
#define ACM_MAX_ADDRESS 64
#define ACM_MAX_PROV_NAME 64
#define ACM_MSG_HDR_LENGTH 16
#define ACM_MSG_EP_LENGTH 72
#define ACM_MSG_DATA_LENGTH (8 * ACM_MSG_EP_LENGTH)

/* Opcodes. Only some replies carry ACM_OP_ACK, so apply the mask before comparing. */
#define ACM_OP_RESOLVE 0x01
#define ACM_OP_PERF_QUERY 0x02
#define ACM_OP_EP_QUERY 0x03
#define ACM_OP_MASK 0x0F
#define ACM_OP_ACK 0x80

#define ACM_STATUS_SUCCESS 0
#define ACM_STATUS_ENOMEM 1    /* a limit was reached */
#define ACM_STATUS_EINVAL 2    /* the request is malformed */
#define ACM_STATUS_ENODATA 3   /* no such path, or not known yet */
#define ACM_STATUS_ENOTCONN 5  /* the provider is not running */
#define ACM_STATUS_ETIMEDOUT 6 /* neither the SA nor a peer answered */
#define ACM_STATUS_ESRCADDR 7  /* the source is not ours, or is given twice */
#define ACM_STATUS_ESRCTYPE 8
#define ACM_STATUS_EDESTADDR 9 /* the destination is empty, or is given twice */
#define ACM_STATUS_EDESTTYPE 10

struct acm_hdr {
	uint8_t version;
	uint8_t opcode;
	uint8_t status;
	uint8_t data[3];
	uint16_t length; /* of the whole message: host order for RESOLVE, otherwise big-endian */
	uint64_t tid;	 /* the client's own, echoed in the reply */
};

/* What acm_hdr.data means in a request by address that is handed to a provider. */
#define src_out data[0]	  /* the daemon picked the source */
#define src_index data[1] /* which entry is the source */
#define dst_index data[2] /* which entry is the destination */

/* Entry types. */
#define ACM_EP_INFO_NAME 0x0001
#define ACM_EP_INFO_ADDRESS_IP 0x0002
#define ACM_EP_INFO_ADDRESS_IP6 0x0003
#define ACM_EP_INFO_PATH 0x0010

/* Entry flags in a request. A reply's path has IBV_PATH_FLAG_* instead. */
#define ACM_EP_FLAG_SOURCE (1 << 0)
#define ACM_EP_FLAG_DEST (1 << 1)
#define ACM_FLAGS_NODELAY (1 << 30)   /* answer from the cache, or fail at once */
#define ACM_FLAGS_QUERY_SA (1U << 31) /* pass the cache by */

union acm_ep_info {
	uint8_t addr[ACM_MAX_ADDRESS];
	uint8_t name[ACM_MAX_ADDRESS];
	struct ibv_path_record path;
};

struct acm_ep_addr_data {
	uint32_t flags;
	uint16_t type;
	uint16_t reserved;
	union acm_ep_info info;
};

/* One endpoint, as EP_QUERY describes it. Numbers are big-endian and addresses are text. */
struct acm_ep_config_data {
	uint64_t dev_guid;
	uint8_t port_num;
	uint8_t phys_port_cnt;
	uint8_t rsvd[2];
	uint16_t pkey;
	uint16_t addr_cnt;
	uint8_t prov_name[ACM_MAX_PROV_NAME];
	union acm_ep_info addrs[];
};

/* The order of the big-endian values in a PERF_QUERY reply. */
enum {
	ACM_CNTR_ERROR,
	ACM_CNTR_RESOLVE,
	ACM_CNTR_NODATA,
	ACM_CNTR_ADDR_QUERY,
	ACM_CNTR_ADDR_CACHE,
	ACM_CNTR_ROUTE_QUERY,
	ACM_CNTR_ROUTE_CACHE,
	ACM_MAX_COUNTER
};

/* Room for any request, and for any reply but a long EP_QUERY one. */
struct acm_msg {
	struct acm_hdr hdr;
	union {
		uint8_t data[ACM_MSG_DATA_LENGTH];
		struct acm_ep_addr_data resolve_data[0];
		uint64_t perf_data[0];
		struct acm_ep_config_data ep_data;
	};
};

/* The same bytes, seen by opcode. */
struct acm_resolve_msg {
	struct acm_hdr hdr;
	struct acm_ep_addr_data data[];
};

struct acm_perf_msg {
	struct acm_hdr hdr;
	uint64_t data[];
};

struct acm_ep_query_msg {
	struct acm_hdr hdr;
	struct acm_ep_config_data data[];
};

#ifdef __cplusplus
}
#endif

#endif
