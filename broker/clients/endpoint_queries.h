/* PERF_QUERY and EP_QUERY, which the broker answers from what it knows. */
#ifndef BROKER_CLIENTS_ENDPOINT_QUERIES_H
#define BROKER_CLIENTS_ENDPOINT_QUERIES_H

#include <infiniband/acm.h>

/* The length field is 16 bits. */
union long_reply {
	struct acm_msg message;
	uint8_t bytes[UINT16_MAX];
};

/* Both return the length of the reply. */
size_t answer_perf_query(union long_reply *reply, const struct acm_msg *request, size_t length);
size_t answer_endpoint_query(union long_reply *reply, const struct acm_msg *request);

#endif
