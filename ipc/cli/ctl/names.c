#include "ipc/cli/ctl/names.h"

#include <infiniband/umad_sa.h>

const char *name_of(const char *const *names, size_t count, size_t index)
{
	return index < count && names[index] ? names[index] : "unknown";
}

const char *result_name(size_t status)
{
	static const char *const names[ADMIN_STATUS_CODES] = {
		[ACM_STATUS_SUCCESS] = "success",
		[ACM_STATUS_ENOMEM] = "over_limit",
		[ACM_STATUS_EINVAL] = "invalid",
		[ACM_STATUS_ENODATA] = "no_data",
		[ACM_STATUS_ENOTCONN] = "not_connected",
		[ACM_STATUS_ETIMEDOUT] = "timed_out",
		[ACM_STATUS_ESRCADDR] = "bad_source",
		[ACM_STATUS_ESRCTYPE] = "bad_source_type",
		[ACM_STATUS_EDESTADDR] = "bad_destination",
		[ACM_STATUS_EDESTTYPE] = "bad_destination_type",
	};

	return status < ARRAY_SIZE(names) ? names[status] : NULL;
}

const char *counter_name(size_t counter)
{
	static const char *const names[ACM_MAX_COUNTER] = {
		[ACM_CNTR_ERROR] = "errors",
		[ACM_CNTR_RESOLVE] = "resolves",
		[ACM_CNTR_NODATA] = "no_data",
		[ACM_CNTR_ADDR_QUERY] = "address_queries",
		[ACM_CNTR_ADDR_CACHE] = "address_cache_hits",
		[ACM_CNTR_ROUTE_QUERY] = "route_queries",
		[ACM_CNTR_ROUTE_CACHE] = "route_cache_hits",
	};

	return NAME_OF(names, counter);
}

const char *provider_state_name(uint32_t state)
{
	static const char *const names[] = {
		[PROVIDER_STARTING] = "starting",
		[PROVIDER_RUNNING] = "running",
		[PROVIDER_BACKOFF] = "backoff",
		[PROVIDER_STOPPED] = "stopped",
	};

	return NAME_OF(names, state);
}

const char *status_text(size_t status)
{
	static const char *const texts[] = {
		[ACM_STATUS_SUCCESS] = "success",
		[ACM_STATUS_ENOMEM] = "ENOMEM, over a limit",
		[ACM_STATUS_EINVAL] = "EINVAL, invalid request",
		[ACM_STATUS_ENODATA] = "ENODATA, no data",
		[ACM_STATUS_ENOTCONN] = "ENOTCONN, not connected",
		[ACM_STATUS_ETIMEDOUT] = "ETIMEDOUT, timed out",
		[ACM_STATUS_ESRCADDR] = "ESRCADDR, unknown source",
		[ACM_STATUS_ESRCTYPE] = "ESRCTYPE, wrong type of source",
		[ACM_STATUS_EDESTADDR] = "EDESTADDR, bad destination",
		[ACM_STATUS_EDESTTYPE] = "EDESTTYPE, wrong type of destination",
	};

	return NAME_OF(texts, status);
}

const char *sa_state_name(uint8_t state)
{
	static const char *const names[] = {
		[SA_ANSWERING] = "answering",
		[SA_SILENT] = "silent",
		[SA_ABSENT] = "absent",
	};

	return NAME_OF(names, state);
}

const char *sa_error_name(size_t error)
{
	static const char *const names[SA_ERROR_COUNT] = {
		[UMAD_SA_STATUS_NO_RESOURCES] = "no_resources",
		[UMAD_SA_STATUS_REQ_INVALID] = "request_invalid",
		[UMAD_SA_STATUS_NO_RECORDS] = "no_records",
		[UMAD_SA_STATUS_TOO_MANY_RECORDS] = "too_many_records",
		[UMAD_SA_STATUS_INVALID_GID] = "invalid_gid",
		[UMAD_SA_STATUS_INSUF_COMPS] = "insufficient_components",
		[UMAD_SA_STATUS_REQ_DENIED] = "request_denied",
		[UMAD_SA_STATUS_REQ_DENIED + 1] = "priority_suggested",
		[SA_ERROR_OTHER] = "other",
		[SA_ERROR_BUSY] = "busy",
		[SA_ERROR_ABSENT] = "absent",
		[SA_ERROR_TIMEOUT] = "timeout",
	};

	return NAME_OF(names, error);
}

const char *mad_status_name(uint16_t status)
{
	const size_t sa_status = status >> 8;

	return sa_error_name(sa_status && sa_status < SA_ERROR_OTHER ? sa_status : SA_ERROR_OTHER);
}

const char *membership_name(enum acm_membership membership)
{
	static const char *const names[] = {
		[ACM_MEMBERSHIP_UNWANTED] = "off",
		[ACM_MEMBERSHIP_PENDING] = "pending",
		[ACM_MEMBERSHIP_ACTIVE] = "active",
		[ACM_MEMBERSHIP_FAILED] = "failed",
	};

	return NAME_OF(names, membership);
}
