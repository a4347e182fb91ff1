/*
 * A command makes each of its values once, as JSON. Tables (table.h) and metrics (record.h) are
 * drawn from that. Text is escaped on the way in, and null stands for "does not apply".
 */
#ifndef BROKER_TOOLS_IBACMCTL_VALUE_H
#define BROKER_TOOLS_IBACMCTL_VALUE_H

#include <json.h>
#include <stdarg.h>

#include "broker/tools/path.h"
#include "ipc/message.h"

enum {
	TEXT_SIZE = 4 * IPC_TEXT_SIZE /* holds any text of a message once it is escaped */
};

/* Passed by value, so that `key_text(key).text` can be an argument. What does not fit is cut. */
struct text {
	char text[TEXT_SIZE];
};

/* Within a function that takes `format, ...`. */
#define TEXT_FORMAT(line, format)                                               \
	do {                                                                    \
		va_list arguments;                                              \
		va_start(arguments, format);                                    \
		vsnprintf((line).text, sizeof((line).text), format, arguments); \
		va_end(arguments);                                              \
	} while (0)

PRINTF_LIKE(1) struct text text_of(const char *format, ...);
/* Puts `separator` first, unless the line is empty. */
PRINTF_LIKE(3) void text_append(struct text *line, const char *separator, const char *format, ...);
struct text key_text(const struct acm_key *key);
struct text gid_text(const union ibv_gid *gid); /* empty for a zero GID */
/* The two largest units: "850ms", "12s", "3m05s", "2h10m", "41d03h". */
struct text duration_text(uint64_t ms);

json_object *as_text(const char *text); /* null if it is empty */
json_object *as_number(uint64_t number);
json_object *as_number_if(bool applies, uint64_t number);
json_object *as_seconds(uint64_t us);
json_object *as_bool(bool value);
json_object *as_pkey(uint16_t pkey);
json_object *as_path(const struct ibv_path_record *path); /* null for NULL */

json_object *json_new(void);
/* Each adds a member, or with no `name` an element of an array. With no `parent` it is dropped. */
json_object *json_add(json_object *parent, const char *name, json_object *value);
json_object *json_add_object(json_object *parent, const char *name);
json_object *json_add_array(json_object *parent, const char *name);
/* A member as text; empty if it is null or missing. */
const char *json_member(json_object *object, const char *name);
/* On one line, and valid until the object is freed. */
const char *json_text(json_object *object);

#endif
