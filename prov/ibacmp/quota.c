#include "quota.h"

#include "endpoint.h"

struct account *quota_charge(uint32_t user, bool is_background)
{
	static struct ledger waiting, background;

	return is_background ? ledger_charge(&background, user, MAX_BACKGROUND_REQUESTS)
			     : ledger_charge(&waiting, user, MAX_WAITING_REQUESTS);
}
