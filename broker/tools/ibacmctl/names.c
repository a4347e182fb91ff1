#include "broker/tools/ibacmctl/names.h"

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

	return NAME_OF(names, status);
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

const char *address_type_name(uint16_t type)
{
	static const char *const names[] = {
		[ACM_EP_INFO_NAME] = "name",	    [ACM_EP_INFO_ADDRESS_IP] = "ipv4",
		[ACM_EP_INFO_ADDRESS_IP6] = "ipv6", [ACM_EP_INFO_GID] = "gid",
		[ACM_EP_INFO_LID] = "lid",
	};

	return NAME_OF(names, type);
}

const char *origin_name(uint8_t origin)
{
	static const char *const names[] = {
		[ACM_ORIGIN_LOCAL] = "local",
		[ACM_ORIGIN_FILE] = "file",
		[ACM_ORIGIN_NEIGHBOUR] = "neighbour",
		[ACM_ORIGIN_PEER] = "peer",
		[ACM_ORIGIN_SA] = "sa",
		[ACM_ORIGIN_SA_TABLE] = "sa_table",
	};

	return NAME_OF(names, origin);
}

const char *port_state_name(uint8_t state)
{
	static const char *const names[] = {
		[IBV_PORT_DOWN] = "down",
		[IBV_PORT_INIT] = "init",
		[IBV_PORT_ARMED] = "armed",
		[IBV_PORT_ACTIVE] = "active",
		[IBV_PORT_ACTIVE_DEFER] = "active_defer",
	};

	return NAME_OF(names, state);
}

const char *probe_name(size_t outcome)
{
	static const char *const names[] = {
		[ACM_PROBE_ANSWERED] = "answered",
		[ACM_PROBE_SILENT] = "silent",
		[ACM_PROBE_UNSENT] = "unsent",
	};

	return NAME_OF(names, outcome);
}

const char *layer_name(size_t bit)
{
	static const char *const names[] = {
		"own_user", "no_capabilities", "no_new_privs", "rlimits", "seccomp", "landlock",
	};

	return NAME_OF(names, bit);
}

const char *kernel_service_name(uint8_t service)
{
	static const char *const names[] = {
		[KERNEL_SERVED] = "served",
		[KERNEL_NOT_LISTENING] = "not_listening",
		[KERNEL_OTHER_NAMESPACE] = "other_namespace",
		[KERNEL_MONITOR_STALLED] = "monitor_stalled",
	};

	return NAME_OF(names, service);
}

const char *kernel_service_text(uint8_t service)
{
	static const char *const texts[] = {
		[KERNEL_SERVED] = "asks this daemon for paths",
		[KERNEL_NOT_LISTENING] =
			"does not ask this daemon, which is not listening on RDMA netlink",
		[KERNEL_OTHER_NAMESPACE] =
			"does not ask this daemon, which is not in the first network namespace",
		[KERNEL_MONITOR_STALLED] = "asks the SA while the monitor is stalled",
	};

	return NAME_OF(texts, service);
}
