#include "broker/host/refresh.h"

#include "broker/host/adapter.h"
#include "broker/host/addresses.h"

bool host_refresh(void)
{
	if (!host.is_due)
		return false;
	host.is_due = false;
	/* A problem is looked into again, so that it ends with its cause. */
	if (*host.problem)
		host.changes |= HOST_EVERYTHING;
	host.problem[0] = '\0';
	host_clear_addresses();
	adapters_read();
	host.changes = 0;
	names_add();
	ipoib_add();
	return true;
}
