/* Builds requests for the SA and checks what it sends. These functions keep no state. */
#ifndef IBACMP_SA_MESSAGES_H
#define IBACMP_SA_MESSAGES_H

#include <infiniband/umad_sa_mcm.h>
#include <infiniband/umad_sm.h>

#include "common.h"

void sa_build_path_query(struct umad_sa_packet *packet, const struct ibv_path_record *question);
/* Asks for one path to every destination that fits `selector`. */
void sa_build_table_query(struct umad_sa_packet *packet, const struct ibv_path_record *selector);
void sa_build_join(struct umad_sa_packet *packet, const struct umad_sa_mcmember_record *group);
void sa_build_subscription(struct umad_sa_packet *packet, uint16_t trap, bool subscribe);
/* Asks whether a port has any subscription. */
void sa_build_subscription_query(struct umad_sa_packet *packet, const union ibv_gid *port_gid);
void sa_build_node_query(struct umad_sa_packet *packet, uint16_t lid);
void sa_build_class_query(struct umad_sa_packet *packet);

/* The record with which a port asks to join the peers' group of this rate and MTU. */
struct umad_sa_mcmember_record sa_group_record(const union ibv_gid *port_gid, uint16_t pkey,
					       uint8_t rate, uint8_t mtu);

/*
 * These return an ACM status, and fill in their result only on success. A reply that is not a
 * proper answer to the question gives ACM_STATUS_ENOTCONN.
 */
uint8_t sa_reply_status(const struct acm_sa_mad *reply, uint8_t method, uint16_t attribute);
uint8_t sa_parse_path(const struct acm_sa_mad *reply, const struct ibv_path_record *question,
		      struct ibv_path_record *path);
uint8_t sa_parse_join(const struct acm_sa_mad *reply, const struct umad_sa_mcmember_record *asked,
		      struct umad_sa_mcmember_record *group);
uint8_t sa_parse_class(const struct acm_sa_mad *reply, bool *has_qos);
/* Calls `each` for the whole records that fit `selector`, so a table may be cut short. */
uint8_t sa_parse_table(const struct acm_sa_mad *reply, const void *records, size_t length,
		       const struct ibv_path_record *selector,
		       void (*each)(void *context, const struct ibv_path_record *path),
		       void *context);

/* In host order, or 0 if there was no reply. */
uint16_t sa_mad_status(const struct acm_sa_mad *reply);
/* `status` is what one of the functions above made of the reply. */
enum acm_cause sa_failure_cause(const struct acm_sa_mad *reply, uint8_t status);
/* Whether a running SA replied, be it with a refusal. */
bool sa_was_reached(const struct acm_sa_mad *reply);

/* True if the Report says that a port came into service or left it. */
bool sa_parse_report(const struct umad_sa_packet *report, uint16_t *trap, union ibv_gid *gid);

#endif
