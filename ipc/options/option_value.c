/* Reads one value or name as its writer meant it: units, synonyms and slips. */
#include "ipc/options/option_table.h"

#include <ctype.h>
#include <strings.h>

#include "ipc/options/line_reader.h"

bool option_word_is_among(const char *word, const char *spellings)
{
	char spaced[24];

	return !strchr(word, ' ') &&
	       snprintf(spaced, sizeof(spaced), " %s ", word) < (int)sizeof(spaced) &&
	       strcasestr(spellings, spaced);
}

static const struct option_unit *unit_find(const struct option_spec *spec, const char *word)
{
	for (const struct option_unit *unit = spec->units; unit && unit->size; unit++)
		if (option_word_is_among(word, unit->spellings))
			return unit;
	return NULL;
}

/* `digits` / `scale`, so that 2.5 is 25 / 10. */
struct decimal {
	int64_t digits, scale;
};

static const char *decimal_read(const char *text, struct decimal *number)
{
	const bool is_negative = *text == '-';
	uint64_t whole;

	text = digits_read(text + (is_negative || *text == '+'), 10, &whole);
	if (!text || whole > UINT32_MAX)
		return NULL;
	*number = (struct decimal){(int64_t)whole, 1};
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text) && number->scale < 1000; text++) {
			number->digits = number->digits * 10 + (*text - '0');
			number->scale *= 10;
		}
	if (is_negative)
		number->digits = -number->digits;
	return text;
}

static bool is_allowed(const struct option_spec *spec, int64_t value)
{
	const int64_t *only = spec->only;

	while (only && *only && *only != value)
		only++;
	return value >= spec->least && value <= spec->most && (!only || *only);
}

/* The word may have a unit, as in 2.5Gb/s. */
static bool is_special_word(const struct option_spec *spec, const char *word)
{
	const size_t length = spec->word ? strlen(spec->word) : 0;

	return length && !strncasecmp(word, spec->word, length) &&
	       (!word[length] || unit_find(spec, word + length));
}

static size_t number_parse(const struct option_spec *spec, char *const *words, size_t count,
			   int64_t *value)
{
	const struct option_unit *unit = count > 1 ? unit_find(spec, words[1]) : NULL;
	size_t taken = unit ? 2 : 1;
	struct decimal number;
	const char *rest;

	if (is_special_word(spec, words[0])) {
		*value = spec->word_value;
		return taken;
	}
	rest = decimal_read(words[0], &number);
	if (!rest)
		return 0;
	if (*rest) {
		unit = unit_find(spec, rest);
		taken = 1;
		if (!unit)
			return 0;
	}
	/* 2.000 and 2 000 are two thousand to some writers, and `2 hours` is not 2 ms. */
	if (!unit && (number.scale == 1000 || (count > 1 && isdigit((unsigned char)*words[1]))))
		return 0;
	if (!unit && count > 1 &&
	    option_word_is_among(words[1], " us usec h hour hours d day days month months "))
		return 0;
	if (unit) {
		number.digits *= unit->size;
		number.scale *= spec->units[0].size;
	}
	if (number.digits % number.scale)
		return 0;
	*value = number.digits / number.scale;
	if (spec->is_open_ended)
		*value = MIN(*value, spec->most);
	return is_allowed(spec, *value) ? taken : 0;
}

static bool choice_parse(const struct option_spec *spec, const char *word, int64_t *value)
{
	const bool is_switch = spec->type != OPTION_CHOICE;
	uint64_t number;

	if (is_switch && number_read(word + (*word == '-'), 10, 0, UINT64_MAX, &number))
		word = number ? "yes" : "no";
	else if (option_word_is_among(word, " y true on enable enabled "))
		word = "yes";
	else if (option_word_is_among(word, " n no none false off disable disabled "))
		word = is_switch ? "no" : "none";
	for (*value = 0; spec->choices[*value]; ++*value)
		if (!strcasecmp(word, spec->choices[*value]))
			return true;
	return false;
}

size_t option_parse(const struct option_spec *spec, char *const *words, size_t count,
		    int64_t *value)
{
	if (spec->type == OPTION_NUMBER)
		return number_parse(spec, words, count, value);
	return choice_parse(spec, words[0], value);
}

const char *option_describe_valid(const struct option_spec *spec, char text[OPTION_VALID_SIZE])
{
	copy_text(text, OPTION_VALID_SIZE, spec->valid ? spec->valid : "");
	for (size_t i = 0; !spec->valid && spec->choices[i]; i++) {
		const char *joint = spec->choices[i + 1] ? ", " : " or ";
		const size_t used = strlen(text);

		snprintf(text + used, OPTION_VALID_SIZE - used, "%s%s", i ? joint : "",
			 spec->choices[i]);
	}
	return text;
}

static bool is_same_letter(char typed, char ours)
{
	return tolower((unsigned char)typed) == ours || (typed == '-' && ours == '_');
}

/* Whether `slips` letters added, dropped, changed or swapped can turn one name into the other. */
static bool is_within(const char *typed, const char *ours, unsigned slips)
{
	for (; *typed && is_same_letter(*typed, *ours); typed++)
		ours++;
	if (!*typed || !*ours)
		return strlen(typed) + strlen(ours) <= slips;
	if (!slips--)
		return false;
	if (typed[1] && is_same_letter(typed[0], ours[1]) && is_same_letter(typed[1], ours[0]) &&
	    is_within(typed + 2, ours + 2, slips))
		return true;
	return is_within(typed + 1, ours + 1, slips) || is_within(typed + 1, ours, slips) ||
	       is_within(typed, ours + 1, slips);
}

const struct option_spec *option_suggest(const char *name)
{
	for (unsigned slips = 0; slips <= 2; slips++)
		ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
			if (is_within(name, spec->name, slips))
				return spec;
	/* These two are out of reach of the rule above, and are what people remember. */
	if (!strcasecmp(name, "retry"))
		return option_find("retries");
	return strcasecmp(name, "port") ? NULL : option_find("server_port");
}
