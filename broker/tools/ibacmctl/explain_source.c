#include "broker/tools/ibacmctl/explain_source.h"

uint16_t wanted_pkey(const struct invocation *options)
{
	return options->pkey_count ? options->pkeys[options->pkey_count - 1] : 0;
}

struct acm_key endpoint_address(const struct endpoint_report *endpoint, const char *word,
				uint16_t type)
{
	const struct acm_key wanted = key_parse(word ? word : "");
	struct acm_key best = {0};

	ARRAY_FOREACH(address, endpoint->addresses, endpoint->address_count) {
		const struct acm_key key = key_parse(address->text);

		if (key_equal(&key, &wanted))
			return key;
		if (!best.type || (best.type != type && key.type == type))
			best = key;
	}
	return best;
}

static bool has_source(const struct endpoint_report *endpoint, const char *word)
{
	const struct acm_key wanted = key_parse(word),
			     address = endpoint_address(endpoint, word, 0);
	const struct admin_endpoint *about = &endpoint->about;

	return !strcmp(word, about->device) || key_equal(&wanted, &address) ||
	       !strcmp(word, text_of("%s/%u", about->device, about->port).text);
}

const struct endpoint_report *endpoint_pick(const struct report *daemon, const char *source,
					    uint16_t pkey, bool needs_address)
{
	const struct endpoint_report *best = NULL;

	ARRAY_FOREACH(each, daemon->endpoints, daemon->endpoint_count)
		if ((!source || has_source(each, source)) &&
		    (!pkey || same_partition(pkey, each->about.pkey)) &&
		    (each->address_count || !needs_address) &&
		    (!best || (!best->about.id && each->about.id)))
			best = each;
	return best;
}

void explanation_no_endpoint(struct explanation *explanation)
{
	const uint16_t pkey = wanted_pkey(explanation->options);

	explanation_step(explanation, "source", false, 0, "no local endpoint fits");
	if (!explanation->daemon->endpoint_count)
		explanation_conclude(explanation, VERDICT_NO_SOURCE, SEE_STATUS,
				     "this host has no active InfiniBand port");
	else if (!endpoint_pick(explanation->daemon, NULL, pkey, false))
		explanation_conclude(explanation, VERDICT_NO_SHARED_PARTITION,
				     "add its port to the subnet manager's partitions.conf",
				     "this host lacks P_Key 0x%04x", pkey);
	else
		explanation_conclude(
			explanation, VERDICT_NO_SOURCE, SEE_STATUS, "no active endpoint%s has %s",
			pkey ? " in that partition" : "",
			explanation->options->source ?: "an address or subnet that fits");
}

bool explanation_use_endpoint(struct explanation *explanation, const char *device, uint8_t port,
			      uint16_t pkey, const char *reason)
{
	const struct acm_key *source = &explanation->source;

	explanation->port = report_find_port(explanation->daemon, device, port);
	if (explanation->port)
		explanation->endpoint = endpoint_pick(
			explanation->daemon, text_of("%s/%u", device, port).text, pkey, false);
	if (!explanation->endpoint)
		return false;
	if (explanation->options->source || wanted_pkey(explanation->options))
		reason = "as asked";
	explanation_step(explanation, "source", true, 0, "%s%s%s (%s)", key_text(source).text,
			 source->type ? " on " : "",
			 endpoint_text(&explanation->endpoint->about).text, reason);
	return true;
}

void explanation_unrouted(struct explanation *explanation)
{
	explanation_conclude(explanation, VERDICT_NO_IPOIB_ADDRESS,
			     "use the peer's IPoIB address, or check `ip route get`",
			     "%s is not on the link of an IPoIB interface of this host",
			     explanation->word);
}
