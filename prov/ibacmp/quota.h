/* Limits how many requests each user may have waiting in the provider. */
#ifndef IBACMP_QUOTA_H
#define IBACMP_QUOTA_H

#include <util/ledger.h>

/* NULL if the user has too many already. Those in the background are counted apart. */
struct account *quota_charge(uint32_t user, bool is_background);

#endif
