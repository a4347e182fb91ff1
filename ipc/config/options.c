/* Reads the options file into checked values, and into clean text for providers. */
#include "ipc/config/options.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include <infiniband/acm_prov.h>

#include "ipc/config/line_reader.h"
#include "ipc/config/option_table.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

enum {
	NUMBER_TEXT_SIZE = 24
};

struct reading {
	struct options *options;
	struct line_reader reader;
	uint64_t set_on_line[OPTIONS_COUNT];
	FILE *clean;
};

static void *field_of(const struct options *options, const struct option_spec *spec)
{
	return (char *)options + spec->offset;
}

static int text_replace(char **field, const char *text)
{
	char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	free(*field);
	*field = copy;
	return 0;
}

static bool is_auto_depth(const struct option_spec *spec, int64_t value)
{
	return spec->word && value == spec->word_value && value < spec->least;
}

/* Returns how many words the value took: 0 if it is not valid, which changes nothing. */
static int value_store(struct options *options, const struct option_spec *spec, char *const *words,
		       size_t count)
{
	char **stored = &options->texts[spec - option_specs], digits[NUMBER_TEXT_SIZE];
	const char *text = words[0];
	int64_t value;
	size_t taken;

	if (spec->type == OPTION_PATH) {
		if (strlen(text) >= PATH_MAX)
			return 0;
		if (!strcasecmp(text, "stdout") || !strcasecmp(text, "stderr"))
			text = strcasecmp(text, "stdout") ? "stderr" : "stdout";
		if (text_replace(stored, text))
			return -ENOMEM;
		*(char **)field_of(options, spec) = *stored;
		return 1;
	}
	taken = option_parse(spec, words, count, &value);
	if (!taken)
		return 0;
	*(int64_t *)field_of(options, spec) = value;
	snprintf(digits, sizeof(digits), "%" PRId64, value);
	if (spec->type != OPTION_NUMBER)
		text = spec->choices[value];
	else
		text = is_auto_depth(spec, value) ? spec->word : digits;
	return text_replace(stored, text) ? -ENOMEM : (int)taken;
}

static void refuse_value(struct line_reader *reader, const struct option_spec *spec, size_t count)
{
	char valid[OPTION_VALID_SIZE];
	const bool has_default = spec->fallback && *spec->fallback;
	const char *lead = has_default ? "; the default is " : "";
	const char *fallback = has_default ? spec->fallback : "";

	option_describe_valid(spec, valid);
	if (count < 2 || !*reader->words[1])
		line_error(reader, "%s has no value; give %s%s%s", spec->name, valid, lead,
			   fallback);
	else
		line_error(reader, "%s cannot be \"%.60s%s%.40s\"; give %s%s%s", spec->name,
			   reader->words[1], count > 2 ? " " : "",
			   count > 2 ? reader->words[2] : "", valid, lead, fallback);
}

static int read_value(struct reading *reading, const struct option_spec *spec, size_t count)
{
	struct line_reader *reader = &reading->reader;
	uint64_t *set_on_line = &reading->set_on_line[spec - option_specs];
	char before[PATH_MAX];
	int taken;

	COPY_TEXT(before, options_text(reading->options, spec->name));
	taken = value_store(reading->options, spec, reader->words + 1, count - 1);
	if (taken <= 0)
		return taken;
	if (*set_on_line && strcmp(before, options_text(reading->options, spec->name)))
		line_doubt(reader,
			   "%s was already set to %.60s on line %" PRIu64 "; the later line wins",
			   spec->name, before, *set_on_line);
	*set_on_line = reader->number;
	return taken;
}

/* Takes 0xfe80000000000000, the same without 0x or in decimal, fe80:: and fe80::/64. */
static bool prefix_parse(const char *word, uint64_t *prefix)
{
	const size_t length = strcspn(word, "/");
	char address[INET6_ADDRSTRLEN];
	__be64 halves[2];

	if (!strchr(word, ':'))
		return number_read(word, strlen(word) == 16 ? 16 : 10, 0, UINT64_MAX, prefix);
	if (length >= sizeof(address) || (word[length] && strcmp(word + length, "/64")))
		return false;
	copy_text(address, length + 1, word);
	if (inet_pton(AF_INET6, address, halves) != 1 || halves[1])
		return false;
	*prefix = be64toh(halves[0]);
	return true;
}

static bool is_provider_name(const char *word)
{
	return strlen(word) < (provider_word_is_file(word) ? PATH_MAX : ACM_MAX_PROV_NAME);
}

static bool has_room(struct line_reader *reader, size_t lines)
{
	if (lines == OPTIONS_MAX_PROVIDER_LINES)
		line_error(reader, "there may be only %d %s lines", OPTIONS_MAX_PROVIDER_LINES,
			   reader->words[0]);
	return lines < OPTIONS_MAX_PROVIDER_LINES;
}

static int read_provider(struct options *options, struct line_reader *reader, size_t count)
{
	struct provider_line wanted = {0}, *line = options->providers;
	const struct provider_line *end = line + options->provider_count;

	if (count < 3 || !is_provider_name(reader->words[1]))
		return 0;
	wanted.is_default = !strcasecmp(reader->words[2], "default");
	if (!wanted.is_default && !prefix_parse(reader->words[2], &wanted.prefix))
		return 0;
	while (line < end &&
	       (line->is_default != wanted.is_default || line->prefix != wanted.prefix))
		line++;
	if (line == end) {
		if (!has_room(reader, options->provider_count))
			return 2;
		*line = wanted;
		options->provider_count++;
	} else if (strcasecmp(line->name, reader->words[1])) {
		line_doubt(reader, "the provider for %.40s was already %.60s; the later line wins",
			   reader->words[2], line->name);
	}
	return text_replace(&line->name, reader->words[1]) ? -ENOMEM : 2;
}

static int read_withheld(struct options *options, struct line_reader *reader)
{
	const char *name = reader->words[1];

	if (!is_provider_name(name) || provider_word_is_file(name))
		return 0;
	ARRAY_FOREACH(known, options->withhold_qkey, options->withhold_qkey_count)
		if (!strcmp(*known, name))
			return 1;
	if (!has_room(reader, options->withhold_qkey_count))
		return 1;
	return text_replace(&options->withhold_qkey[options->withhold_qkey_count++], name) ? -ENOMEM
											   : 1;
}

/* Providers share the file, so an unknown name is passed on to them. */
static void read_foreign(struct reading *reading, size_t count)
{
	struct line_reader *reader = &reading->reader;
	const char *name = reader->words[0];
	const struct option_spec *meant = option_suggest(name);

	if (!*name || name[strspn(name, NAME_LETTERS)]) {
		line_error(reader,
			   "\"%.60s\" is not an option's name; write `name value`, or start a "
			   "comment with #",
			   name);
		return;
	}
	if (ftell(reading->clean) > OPTIONS_MAX_FOREIGN_BYTES) {
		line_error(reader, "there are more than %d bytes of unknown options",
			   OPTIONS_MAX_FOREIGN_BYTES);
		return;
	}
	if (meant)
		line_doubt(reader, "unknown option \"%.60s\"; did you mean %s?", name, meant->name);
	else if (count == 1)
		line_doubt(reader, "unknown option \"%.60s\" has no value", name);
	line_write(reading->clean, reader->words, count);
}

static int read_line(struct reading *reading, size_t count)
{
	struct line_reader *reader = &reading->reader;
	char *colon = strchr(reader->words[0], ':');
	const struct option_spec *spec;
	int taken;

	if (colon && !colon[1])
		*colon = '\0';
	spec = option_find(reader->words[0]);
	if (!spec) {
		read_foreign(reading, count);
		return 0;
	}
	if (count < 2 || !*reader->words[1])
		taken = 0;
	else if (spec->type == OPTION_PROVIDER)
		taken = read_provider(reading->options, reader, count);
	else if (spec->type == OPTION_WITHHOLD_QKEY)
		taken = read_withheld(reading->options, reader);
	else
		taken = read_value(reading, spec, count);
	if (taken > 0)
		line_doubt_surplus(reader, count, 1 + (size_t)taken);
	else if (!taken)
		refuse_value(reader, spec, count);
	return MIN(taken, 0);
}

/* Only what the file set, and as stock's parser reads it: a switch is a digit, `auto` is absent. */
static void write_values(const struct reading *reading)
{
	const struct options *options = reading->options;

	for (size_t i = 0; i < OPTIONS_COUNT; i++) {
		const struct option_spec *spec = &option_specs[i];
		const int64_t value = options_number(options, spec->name);

		if (!reading->set_on_line[i] || is_auto_depth(spec, value))
			continue;
		if (spec->type == OPTION_SWITCH && value <= 1)
			fprintf(reading->clean, "%s %" PRId64 "\n", spec->name, value);
		else
			line_write(reading->clean,
				   (char *[]){(char *)spec->name, options->texts[i]}, 2);
	}
	ARRAY_FOREACH(line, options->providers, options->provider_count) {
		char subnet[NUMBER_TEXT_SIZE] = "default";

		if (!line->is_default)
			snprintf(subnet, sizeof(subnet), "0x%016" PRIx64, line->prefix);
		line_write(reading->clean, (char *[]){"provider", line->name, subnet}, 3);
	}
	ARRAY_FOREACH(name, options->withhold_qkey, options->withhold_qkey_count)
		line_write(reading->clean, (char *[]){"withhold_qkey", *name}, 2);
}

static int read_file(struct reading *reading, FILE *file, const char *name,
		     struct complaints *complaints)
{
	struct line_reader *reader = &reading->reader;

	if (line_reader_open(reader, file, name, complaints))
		return -ENOMEM;
	while (line_next(reader)) {
		const size_t count = line_split(reader);

		if (count)
			reader->error = read_line(reading, count);
	}
	if (!reader->error)
		write_values(reading);
	return line_reader_close(reader);
}

int options_read(struct options *options, FILE *file, const char *name,
		 struct complaints *complaints)
{
	struct reading reading = {.options = options};
	size_t clean_size;
	int error = 0;

	*options = (struct options){0};
	reading.clean = open_memstream(&options->clean_text, &clean_size);
	if (!reading.clean)
		return -ENOMEM;
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
		if (spec->fallback &&
		    value_store(options, spec, (char *[]){(char *)spec->fallback}, 1) < 0)
			error = -ENOMEM;
	if (!error && file)
		error = read_file(&reading, file, name, complaints);
	if (ferror(reading.clean))
		error = -ENOMEM;
	if (fclose(reading.clean) || !options->clean_text)
		error = -ENOMEM;
	if (error)
		options_free(options);
	return error;
}

void options_free(struct options *options)
{
	ARRAY_FOREACH(text, options->texts, OPTIONS_COUNT)
		free(*text);
	ARRAY_FOREACH(line, options->providers, options->provider_count)
		free(line->name);
	ARRAY_FOREACH(name, options->withhold_qkey, options->withhold_qkey_count)
		free(*name);
	free(options->clean_text);
	*options = (struct options){0};
}

const char *options_text(const struct options *options, const char *name)
{
	const struct option_spec *spec = option_find(name);
	const char *text = spec ? options->texts[spec - option_specs] : NULL;

	return text ? text : "";
}

int64_t options_number(const struct options *options, const char *name)
{
	const struct option_spec *spec = option_find(name);

	if (!spec || !spec->fallback || spec->type == OPTION_PATH)
		return 0;
	return *(const int64_t *)field_of(options, spec);
}
