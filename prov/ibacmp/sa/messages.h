/* Builds requests for the SA and checks what it sends. These functions keep no state. */
#ifndef IBACMP_SA_MESSAGES_H
#define IBACMP_SA_MESSAGES_H

#include <infiniband/umad_sa_mcm.h>

#include "../common.h"

/* It has no padding, so it can be compared and hashed as bytes. */
struct path_question {
	struct ibv_path_record record; /* the fields that are not zero are asked for */
	uint64_t components;	       /* and these too: ACM_COMPONENT_* */
};

/* A place in the reply to a GetTable. */
struct sa_table {
	const uint8_t *records;
	size_t length, stride, at;
};

void sa_build_path_query(struct umad_sa_packet *packet, const struct path_question *question);
/* For a question with no destination: one path to every port. */
void sa_build_table_query(struct umad_sa_packet *packet, const struct path_question *question);
void sa_build_join(struct umad_sa_packet *packet, const struct umad_sa_mcmember_record *group);
void sa_build_class_query(struct umad_sa_packet *packet);

/* The record with which a port asks to join the peers' group of this rate and MTU. */
struct umad_sa_mcmember_record sa_group_record(const union ibv_gid *port_gid, uint16_t pkey,
					       uint8_t rate, uint8_t mtu);

/*
 * Each gives an ACM status, and its result counts only on success. A reply that is not a proper
 * answer to the question gives ACM_STATUS_ENOTCONN.
 */
struct outcome sa_parse_path(const struct acm_sa_mad *reply, const struct ibv_path_record *question,
			     struct ibv_path_record *path);
uint8_t sa_parse_join(const struct acm_sa_mad *reply, const struct umad_sa_mcmember_record *asked,
		      struct umad_sa_mcmember_record *group);
uint8_t sa_parse_class(const struct acm_sa_mad *reply, bool *has_qos);
uint8_t sa_parse_table(const struct acm_sa_mad *reply, struct sa_table *table);
/* The next whole record that answers the question, if there is one. */
bool sa_table_next(struct sa_table *table, const struct ibv_path_record *question,
		   struct ibv_path_record *path);

/* In host order, or 0 if there was no reply. */
uint16_t sa_mad_status(const struct acm_sa_mad *reply);

#endif
