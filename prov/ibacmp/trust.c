/* The whole policy is the table below. docs/freshness.md mirrors it. */
#include "trust.h"

#include "endpoint.h"

enum entry_kind {
	PATH_WITH_TRAPS,
	PATH_TRAPS_RATIONED,
	PATH_WITHOUT_TRAPS,
	PATH_FROM_FILE,
	PATH_SUSPECT,
	ADDRESS_FROM_FILE,
	NAME_FROM_PEER,
	IP_FROM_ANNOUNCING_PEER,
	IP_FROM_OTHERS,
	ADDRESS_IN_DOUBT,
};

struct rule {
	uint64_t aged_ms;    /* from this age it gets routine checks */
	uint64_t doubted_ms; /* from this age it is not used unchecked */
};

/*
 * What changes an entry's kind, or ends it:
 *
 *   trap 64 or 65 for a port       its paths end, and its addresses are in doubt
 *   a new SM                       all paths end, and all addresses are in doubt
 *   a peer that has just started   its paths are suspect, and its addresses in doubt
 *   a packet from another LID      its paths are suspect
 *   a check finds other attributes all paths are suspect
 *   a withdrawal                   the sender's addresses are in doubt
 *   another source disagrees       the address is in doubt
 *   the SA has no path to a port   its paths end, and the address that led there is in doubt
 *   nobody answers for an address  it ends, unless it is in the hosts file
 *   route_timeout, addr_timeout    it ends, unless it is in the hosts file
 */
/* clang-format off */
static const struct rule policy[] = {
	/*                           aged     doubted */
	[PATH_WITH_TRAPS]         = {30000,   FOREVER},
	[PATH_TRAPS_RATIONED]     = {FOREVER, RATIONED_TRUST_MS}, /* on a small subnet */
	[PATH_WITHOUT_TRAPS]      = {5000,    FOREVER},
	[PATH_FROM_FILE]          = {30000,   FOREVER},
	[PATH_SUSPECT]            = {FOREVER, 1000}, /* so that no peer can make us flood the SA */
	[ADDRESS_FROM_FILE]       = {FOREVER, FOREVER},
	[NAME_FROM_PEER]          = {30000,   FOREVER},
	[IP_FROM_ANNOUNCING_PEER] = {5000,    FOREVER},
	[IP_FROM_OTHERS]          = {FOREVER, 1000}, /* nobody would say that it has moved */
	[ADDRESS_IN_DOUBT]        = {FOREVER, 0},
};
/* clang-format on */

enum {
	/* Routine checks of paths: at most this many a second on a subnet, and one on a host. */
	SUBNET_CHECKS_PER_SECOND = 1000,
	HOST_CHECK_INTERVAL_MS = 1000,
	/* Only requests set off checks, so leases on aged paths must not keep them all away. */
	AGED_LEASE_IN_CHECKS = 4,
	UNCHECKED_LEASE_MS = 1000,
	MAX_LEASE_MS = 10 * 60 * 1000,
	COMPANY_OPENSM = 0x001405,
	COMPANY_LOCAL_OR_GROUP = 0x030000,
};

uint32_t path_check_interval_ms(const struct port *port)
{
	return MAX(HOST_CHECK_INTERVAL_MS * (uint32_t)port->open_ports,
		   port_subnet_size(port) * 1000 / SUBNET_CHECKS_PER_SECOND);
}

/* `overdue_lease_ms` is for an entry that is used although its check is due. */
static enum trust trust_by_age(const struct rule *rule, uint64_t age, uint64_t life,
			       uint64_t overdue_lease_ms, uint64_t *lease_ms)
{
	const uint64_t due = MIN(rule->aged_ms, rule->doubted_ms);

	*lease_ms = MIN(time_left(life, age), age < due ? due - age : overdue_lease_ms);
	*lease_ms = MIN(*lease_ms, MAX_LEASE_MS);
	if (age >= life)
		return TRUST_NONE;
	if (age >= rule->doubted_ms)
		return TRUST_DOUBTED;
	return age >= rule->aged_ms ? TRUST_AGED : TRUST_FRESH;
}

/* An alias GUID has OpenSM's company id, or one that no company can have. */
static bool looks_assigned(const struct port *port, const union ibv_gid *gid)
{
	const uint32_t company = gid_company(gid);

	return company & COMPANY_LOCAL_OR_GROUP ||
	       (company == COMPANY_OPENSM && company != gid_company(&port->gid));
}

bool port_looks_virtual(const struct port *port)
{
	/* A physical port's GUID differs from its adapter's only at the end. */
	const uint64_t difference =
		be64toh(port->gid.global.interface_id ^ port->acm->dev->dev_guid);

	return port->attributes.flags & IBV_QPF_GRH_REQUIRED || looks_assigned(port, &port->gid) ||
	       (gid_company(&port->gid) == COMPANY_OPENSM && difference > UINT8_MAX);
}

/* The SA reports only the base GUIDs of its own subnet. Other GIDs need a GRH, or share a LID. */
static bool traps_cover(const struct port *port, const struct path_entry *entry)
{
	const bool needs_grh = (be32toh(entry->flowlabel_hoplimit) & 0xff) > 1;

	return port->notices.state == ACM_MEMBERSHIP_ACTIVE && !port->is_virtual &&
	       entry->dgid.global.subnet_prefix == port->gid.global.subnet_prefix &&
	       entry->serves_lid && !needs_grh && !looks_assigned(port, &entry->dgid);
}

static enum entry_kind path_kind(const struct port *port, const struct path_entry *entry)
{
	if (entry->is_suspect)
		return PATH_SUSPECT;
	if (entry->origin == ACM_ORIGIN_FILE)
		return PATH_FROM_FILE;
	if (notices_are_rationed(port))
		return PATH_TRAPS_RATIONED;
	return traps_cover(port, entry) ? PATH_WITH_TRAPS : PATH_WITHOUT_TRAPS;
}

enum trust path_trust(const struct endpoint *endpoint, const struct path_entry *entry,
		      uint64_t *lease_ms)
{
	const uint64_t overdue_lease_ms =
		entry->is_suspect
			? UNCHECKED_LEASE_MS
			: (uint64_t)AGED_LEASE_IN_CHECKS * path_check_interval_ms(endpoint->port);

	return trust_by_age(&policy[path_kind(endpoint->port, entry)], stamp_age_ms(entry->checked),
			    settings.path_life_ms, overdue_lease_ms, lease_ms);
}

static enum entry_kind address_kind(const struct port *port, const struct address_entry *entry)
{
	if (entry->doubt != DOUBT_NONE)
		return ADDRESS_IN_DOUBT;
	if (entry->origin == ACM_ORIGIN_FILE)
		return ADDRESS_FROM_FILE;
	if (changed_since(&port->address_changes, &entry->gid, entry->serial))
		return ADDRESS_IN_DOUBT;
	if (entry->type == ACM_EP_INFO_NAME)
		return NAME_FROM_PEER;
	return entry->announces ? IP_FROM_ANNOUNCING_PEER : IP_FROM_OTHERS;
}

enum trust address_trust(const struct endpoint *endpoint, const struct address_entry *entry,
			 uint64_t *lease_ms)
{
	/* Under route_prot acm the entry is also the route. */
	const uint64_t life = entry->group ? settings.path_life_ms : settings.address_life_ms;

	return trust_by_age(&policy[address_kind(endpoint->port, entry)],
			    stamp_age_ms(entry->checked),
			    entry->origin == ACM_ORIGIN_FILE ? FOREVER : life, 0, lease_ms);
}

enum authority authority_of(enum acm_origin origin, bool announces)
{
	if (origin == ACM_ORIGIN_FILE)
		return AUTHORITY_HOSTS_FILE;
	if (origin == ACM_ORIGIN_PEER)
		return announces ? AUTHORITY_ANNOUNCING_PEER : AUTHORITY_STOCK_PEER;
	return origin == ACM_ORIGIN_NEIGHBOUR ? AUTHORITY_NEIGHBOUR : AUTHORITY_NONE;
}
