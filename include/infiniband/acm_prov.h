/*
 * The provider interface, version 1. It is binary compatible with rdma-core's, so a provider built
 * for either daemon loads in both. See ibacm_prov(7).
 */
#ifndef ACM_PROV_H
#define ACM_PROV_H

#include <infiniband/acm.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ACM_PROV_VERSION 1

/* The daemon owns these four. Each keeps its address until the call that closes it returns. */
struct acm_device {
	struct ibv_context *verbs;
	__be64 dev_guid;
};

struct acm_port {
	struct acm_device *dev;
	uint8_t port_num;
};

struct acm_endpoint {
	struct acm_port *port;
	uint16_t pkey;
};

struct acm_address {
	struct acm_endpoint *endpoint;
	union acm_ep_info info;
	char *id_string; /* the address as text */
	uint16_t type;
};

/*
 * All callbacks run on one thread. Opens nest from device to address and closes unwind them; an
 * open returns 0 and a context for the later calls, or non-zero to be tried again.
 */
struct acm_provider {
	size_t size; /* of this struct */
	uint32_t version;
	const char *name;
	int (*open_device)(const struct acm_device *device, void **dev_context);
	void (*close_device)(void *dev_context);
	int (*open_port)(const struct acm_port *port, void *dev_context, void **port_context);
	void (*close_port)(void *port_context);
	int (*open_endpoint)(const struct acm_endpoint *endpoint, void *port_context,
			     void **ep_context);
	void (*close_endpoint)(void *ep_context);
	int (*add_address)(const struct acm_address *addr, void *ep_context, void **addr_context);
	void (*remove_address)(void *addr_context);
	/* `msg` is writable, and valid until these two return. Each `id` is owed one response. */
	int (*resolve)(void *addr_context, struct acm_msg *msg, uint64_t id);
	int (*query)(void *addr_context, struct acm_msg *msg, uint64_t id);
	int (*handle_event)(void *port_context, enum ibv_event_type type);
	/* Stores up to ACM_MAX_COUNTER big-endian values, and their number. */
	void (*query_perf)(void *ep_context, uint64_t *values, uint8_t *cnt);
};

/* The one symbol that a provider must define. Returns 0 on success. */
__attribute__((visibility("default"))) int provider_query(struct acm_provider **info,
							  uint32_t *version);

/* The daemon defines everything below, and any thread may call it. */

int acm_resolve_response(uint64_t id, struct acm_msg *msg);
int acm_query_response(uint64_t id, struct acm_msg *msg);

struct acm_sa_mad {
	void *context;
	struct ib_user_mad umad;
	struct umad_sa_packet sa_mad;
};

/*
 * After a successful send, `handler` runs exactly once, never from within the send and always
 * before the endpoint closes. It finds the reply in the MAD, or a non-zero umad.status if there was
 * none, and it frees the MAD.
 */
struct acm_sa_mad *acm_alloc_sa_mad(const struct acm_endpoint *endpoint, void *context,
				    void (*handler)(struct acm_sa_mad *));
int acm_send_sa_mad(struct acm_sa_mad *mad);
void acm_free_sa_mad(struct acm_sa_mad *mad);

/* The SA component mask that selects the fields which are set in `path`. */
__be64 acm_path_comp_mask(struct ibv_path_record *path);

int acm_get_gid(struct acm_port *port, int index, union ibv_gid *gid);
/* The size of the port's GID table if `gid` is not in it. */
uint8_t acm_gid_index(struct acm_port *port, union ibv_gid *gid);
/* True for the all-zero GID. */
int ib_any_gid(union ibv_gid *gid);

/* From a port's active_width and active_speed, from bytes, and from Gb/s. */
enum ibv_rate acm_get_rate(uint8_t width, uint8_t speed);
enum ibv_mtu acm_convert_mtu(int mtu);
enum ibv_rate acm_convert_rate(int rate);

/* A path at which the options in force can be read. */
const char *acm_get_opts_file(void);
/* Adds one to an ACM_CNTR_* value of the daemon's totals. */
void acm_increment_counter(int type);

/* Level 0 is always logged; 1 and 2 only when log_level reaches them. */
void acm_write(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define acm_log(level, format, ...) acm_write(level, "%s: " format, __func__, ##__VA_ARGS__)
/* Writes an address as text, unless messages of `level` are not being logged. */
void acm_format_name(int level, char *name, size_t name_size, uint8_t addr_type,
		     const uint8_t *addr, size_t addr_size);

#ifdef __cplusplus
}
#endif

#endif
