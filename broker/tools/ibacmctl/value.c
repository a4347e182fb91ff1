#include "broker/tools/ibacmctl/value.h"

#include <inttypes.h>

#include <util/escape.h>

#include "broker/tools/memory.h"

struct text text_of(const char *format, ...)
{
	struct text line;

	TEXT_FORMAT(line, format);
	return line;
}

void text_append(struct text *line, const char *separator, const char *format, ...)
{
	struct text more;

	TEXT_FORMAT(more, format);
	*line = text_of("%s%s%s", line->text, *line->text ? separator : "", more.text);
}

struct text key_text(const struct acm_key *key)
{
	struct text line;

	key_format(key, line.text);
	return line;
}

struct text gid_text(const union ibv_gid *gid)
{
	const struct acm_key key = key_make(ACM_EP_INFO_GID, gid);

	return is_zero(gid, sizeof(*gid)) ? (struct text){""} : key_text(&key);
}

struct text duration_text(uint64_t ms)
{
	const uint64_t seconds = ms / 1000, minutes = seconds / 60, hours = minutes / 60;

	if (!seconds)
		return text_of("%" PRIu64 "ms", ms);
	if (!minutes)
		return text_of("%" PRIu64 "s", seconds);
	if (!hours)
		return text_of("%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
	if (hours < 24)
		return text_of("%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
	return text_of("%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
}

/* json-c would pass on bytes that are not UTF-8, which no JSON reader has to take. */
json_object *as_text(const char *text)
{
	char escaped[TEXT_SIZE];

	escape_text(escaped, sizeof(escaped), text);
	return *text ? or_exit(json_object_new_string(escaped)) : NULL;
}

/* json-c 0.13 has no unsigned integers, but prints any number as it is spelt. */
static json_object *as_digits(const char *digits)
{
	return or_exit(json_object_new_double_s(strtod(digits, NULL), digits));
}

json_object *as_number(uint64_t number)
{
	return as_digits(text_of("%" PRIu64, number).text);
}

json_object *as_number_if(bool applies, uint64_t number)
{
	return applies ? as_number(number) : NULL;
}

json_object *as_seconds(uint64_t us)
{
	return as_digits(text_of("%" PRIu64 ".%06" PRIu64, us / 1000000, us % 1000000).text);
}

json_object *as_bool(bool value)
{
	return or_exit(json_object_new_boolean(value));
}

json_object *as_pkey(uint16_t pkey)
{
	return as_text(text_of("0x%04x", pkey).text);
}

json_object *as_path(const struct ibv_path_record *path)
{
	json_object *object;

	if (!path)
		return NULL;
	object = json_new();
	json_add(object, "dgid", as_text(gid_text(&path->dgid).text));
	json_add(object, "sgid", as_text(gid_text(&path->sgid).text));
	json_add(object, "dlid", as_number(path_field_number(path, PATH_DLID)));
	json_add(object, "slid", as_number(path_field_number(path, PATH_SLID)));
	json_add(object, "pkey", as_pkey(be16toh(path->pkey)));
	json_add(object, "sl", as_number(path_field_number(path, PATH_SL)));
	json_add(object, "qos_class", as_number(be16toh(path->qosclass_sl) >> QOS_CLASS_SHIFT));
	json_add(object, "traffic_class", as_number(path->tclass));
	json_add(object, "flow_label", as_number(path_field_number(path, PATH_FLOW_LABEL)));
	json_add(object, "hop_limit", as_number(path_field_number(path, PATH_HOP_LIMIT)));
	json_add(object, "reversible", as_bool(path_field_number(path, PATH_REVERSIBLE)));
	json_add(object, "mtu_bytes", as_number_if(path_mtu_bytes(path), path_mtu_bytes(path)));
	json_add(object, "rate_mbps", as_number_if(path_rate_mbps(path), path_rate_mbps(path)));
	json_add(object, "packet_lifetime",
		 as_number(path_field_number(path, PATH_PACKET_LIFETIME)));
	return object;
}

json_object *json_new(void)
{
	return or_exit(json_object_new_object());
}

json_object *json_add(json_object *parent, const char *name, json_object *value)
{
	if (!parent) {
		json_object_put(value);
		return NULL;
	}
	if (name ? json_object_object_add(parent, name, value)
		 : json_object_array_add(parent, value))
		or_exit(NULL);
	return value;
}

json_object *json_add_object(json_object *parent, const char *name)
{
	return json_add(parent, name, json_new());
}

json_object *json_add_array(json_object *parent, const char *name)
{
	return json_add(parent, name, or_exit(json_object_new_array()));
}

const char *json_member(json_object *object, const char *name)
{
	json_object *member = json_object_object_get(object, name);

	return member ? json_object_get_string(member) : "";
}

const char *json_text(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_SPACED |
							      JSON_C_TO_STRING_NOSLASHESCAPE);
}
