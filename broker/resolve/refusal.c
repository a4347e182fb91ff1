#include "broker/resolve/refusal.h"

#include <infiniband/acm.h>

/* clang-format off */
static const struct {
	uint8_t status;
	const char *text;
} refusals[REFUSAL_COUNT] = {
	[REFUSAL_NONE]          = {ACM_STATUS_SUCCESS, ""},
	[REFUSAL_MALFORMED]     = {ACM_STATUS_EINVAL, "the request is malformed"},
	[REFUSAL_NO_SOURCE]     = {ACM_STATUS_ESRCADDR, "no active port has that source, partition or route"},
	[REFUSAL_NOT_OPENED]    = {ACM_STATUS_ENODATA, "the provider could not open the endpoint"},
	[REFUSAL_NO_WORKER]     = {ACM_STATUS_ENOTCONN, "the provider is not running"},
	[REFUSAL_NOT_CACHED]    = {ACM_STATUS_ENODATA, "it is not cached, and the client would not wait"},
	[REFUSAL_LIMIT]         = {ACM_STATUS_ENOMEM, "the user has too many look-ups open"},
	[REFUSAL_DEADLINE]      = {ACM_STATUS_ETIMEDOUT, "the provider did not answer in time"},
	[REFUSAL_CRASHES]       = {ACM_STATUS_ENOTCONN, "the process that had the request failed twice"},
	[REFUSAL_PORT_CHANGING] = {ACM_STATUS_ENOTCONN, "the port has just changed"},
	[REFUSAL_WORKER_BUSY]   = {ACM_STATUS_ENOTCONN, "the provider is not responding"},
	[REFUSAL_QOS]           = {ACM_STATUS_ENODATA, "the SA has QoS on, and librdmacm does not give the type of service"},
	[REFUSAL_NAMESPACE]     = {ACM_STATUS_ENODATA, "the client is in another network namespace"},
	[REFUSAL_AMBIGUOUS_INTERFACE] = {ACM_STATUS_ENODATA, "the addresses do not settle which interface is meant"},
	[REFUSAL_AMBIGUOUS_PARTITION] = {ACM_STATUS_ENODATA, "the port has several partitions, and librdmacm names none"},
};
/* clang-format on */

uint8_t refusal_status(enum refusal refusal)
{
	return refusals[refusal].status;
}

const char *refusal_text(enum refusal refusal)
{
	return refusals[refusal].text;
}
