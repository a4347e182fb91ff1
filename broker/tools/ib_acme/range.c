#include "broker/tools/ib_acme/range.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "broker/tools/memory.h"

enum {
	MAX_DIGITS = 18 /* so that a number fits, with room to count past it */
};

/* `7` or `01-03`. The first number sets the width. */
struct span {
	uint64_t first, last;
	int width;
};

struct expansion {
	struct names *names;
	char name[RANGE_MAX_NAME_LENGTH + 1];
};

/* Returns how many digits it read, or a negative errno. */
static int number_read(const char **at, uint64_t *number)
{
	const size_t digits = strspn(*at, "0123456789");

	if (!digits || digits > MAX_DIGITS)
		return digits ? -E2BIG : -EINVAL;
	*number = strtoull(*at, NULL, 10);
	*at += digits;
	return (int)digits;
}

/* Moves from the '[' or ',' before a span to the ',' or ']' after it. */
static int span_read(const char **at, struct span *span)
{
	int digits;

	++*at;
	digits = number_read(at, &span->first);
	span->width = digits;
	span->last = span->first;
	if (digits > 0 && **at == '-') {
		++*at;
		digits = number_read(at, &span->last);
	}
	if (digits < 0)
		return digits;
	return span->first <= span->last && (**at == ',' || **at == ']') ? 0 : -EINVAL;
}

/* Checks one pattern and moves to its end, without making its names. */
static int pattern_count(const char **at, uint64_t *count)
{
	const char *start = *at;

	for (*count = 1; **at && **at != ','; ++*at) {
		uint64_t choices = 0;

		if (**at == ']')
			return -EINVAL;
		if (**at != '[')
			continue;
		while (**at != ']') {
			struct span span = {0};
			const int error = span_read(at, &span);

			if (error)
				return error;
			choices += span.last - span.first + 1;
			if (choices > RANGE_MAX_NAMES)
				return -E2BIG;
		}
		*count *= choices;
		if (*count > RANGE_MAX_NAMES)
			return -E2BIG;
	}
	return *at == start ? -EINVAL : 0;
}

/* Adds every name that the rest of a checked pattern makes of the `used` bytes so far. */
static int pattern_expand(struct expansion *expansion, size_t used, const char *at)
{
	const size_t literal = strcspn(at, "[,");
	const char *rest;

	if (used + literal > RANGE_MAX_NAME_LENGTH)
		return -ENAMETOOLONG;
	memcpy(expansion->name + used, at, literal);
	used += literal;
	at += literal;
	if (*at != '[') {
		ARRAY_APPEND(expansion->names->items, expansion->names->count,
			     or_exit(strndup(expansion->name, used)));
		return 0;
	}
	rest = at + strcspn(at, "]") + 1;
	while (*at != ']') {
		struct span span = {0};
		int error = span_read(&at, &span);

		for (uint64_t number = span.first; !error && number <= span.last; number++) {
			const int length =
				snprintf(expansion->name + used, sizeof(expansion->name) - used,
					 "%0*" PRIu64, span.width, number);

			error = pattern_expand(expansion, used + (size_t)length, rest);
		}
		if (error)
			return error;
	}
	return 0;
}

int range_expand(struct names *names, const char *text)
{
	struct expansion expansion = {.names = names};

	*names = (struct names){0};
	if (!strpbrk(text, "[]")) {
		ARRAY_APPEND(names->items, names->count, or_exit(strdup(text)));
		return 0;
	}
	for (const char *end = text;; text = ++end) {
		uint64_t count;
		int error = pattern_count(&end, &count);

		if (!error && names->count + count > RANGE_MAX_NAMES)
			error = -E2BIG;
		if (!error)
			error = pattern_expand(&expansion, 0, text);
		if (error)
			names_free(names);
		if (error || !*end)
			return error;
	}
}

void names_free(struct names *names)
{
	ARRAY_FOREACH(name, names->items, names->count)
		free(*name);
	free(names->items);
	*names = (struct names){0};
}
