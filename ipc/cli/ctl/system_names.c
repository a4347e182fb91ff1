#include "ipc/cli/ctl/system_names.h"

#include <netdb.h>

static void add(struct system_names *names, struct acm_key key)
{
	ARRAY_FOREACH(known, names->keys, names->count)
		if (key_equal(known, &key))
			return;
	if (names->count < ARRAY_SIZE(names->keys))
		names->keys[names->count++] = key;
}

struct system_names system_addresses_of(const char *name)
{
	struct system_names ips = {0};
	struct addrinfo *list;

	if (getaddrinfo(name, NULL, NULL, &list))
		return ips;
	for (const struct addrinfo *each = list; each; each = each->ai_next) {
		const struct sockaddr_in *v4 = (const void *)each->ai_addr;
		const struct sockaddr_in6 *v6 = (const void *)each->ai_addr;

		add(&ips, each->ai_family == AF_INET
				  ? key_make(ACM_EP_INFO_ADDRESS_IP, &v4->sin_addr)
				  : key_make(ACM_EP_INFO_ADDRESS_IP6, &v6->sin6_addr));
	}
	freeaddrinfo(list);
	return ips;
}

static void add_short_name(struct system_names *names, const char *name)
{
	char text[KEY_TEXT_SIZE];

	snprintf(text, sizeof(text), "%.*s", (int)strcspn(name, "."), name);
	add(names, key_make(ACM_EP_INFO_NAME, text));
}

/* getnameinfo() would leave out the aliases, and a host's plain name is often one of those. */
struct system_names system_names_of(const struct acm_key *ip)
{
	const struct hostent *host =
		gethostbyaddr(ip->bytes, (socklen_t)key_length(ip->type, ip->bytes),
			      ip->type == ACM_EP_INFO_ADDRESS_IP ? AF_INET : AF_INET6);
	struct system_names names = {0};

	if (!host)
		return names;
	add_short_name(&names, host->h_name);
	for (char **alias = host->h_aliases; *alias; alias++)
		add_short_name(&names, *alias);
	return names;
}
