/* Reads the options file into checked values, and into clean text for providers. */
#include "ipc/options/options.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include <infiniband/acm_prov.h>

#include "ipc/options/line_reader.h"
#include "ipc/options/option_table.h"
#include "ipc/options/service_ids.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

enum {
	NUMBER_TEXT_SIZE = 24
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

/* A lone 0 or 1 is no or yes, as for any switch. */
static bool is_service_id_list(const struct option_spec *spec, char *const *words, size_t count)
{
	return spec->type == OPTION_SERVICE_IDS && isdigit((unsigned char)*words[0]) &&
	       (count > 1 || !option_word_is_among(words[0], " 0 1 "));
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
		/* The log is not opened through a link, which the names in /dev are. */
		if (option_word_is_among(text, " stdout /dev/stdout "))
			text = "stdout";
		if (option_word_is_among(text, " stderr /dev/stderr "))
			text = "stderr";
		if (text_replace(stored, text))
			return -ENOMEM;
		*(char **)field_of(options, spec) = *stored;
		return 1;
	}
	if (is_service_id_list(spec, words, count)) {
		AUTO_FREE char *list = service_ids_parse(words, count);

		if (!list)
			return 0;
		*(int64_t *)field_of(options, spec) = SWITCH_LIST;
		return text_replace(stored, list) ? -ENOMEM : (int)count;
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

/* Notes that these words are in force. A line with no `subject` overrides no other. */
static int remember_words(struct options *options, const struct line_reader *reader,
			  const char *subject, char *const *words, size_t count)
{
	struct option_setting setting = {words[0], subject ? subject : "", NULL, reader->name,
					 reader->number};
	AUTO_FREE char *line = NULL;
	size_t size;
	FILE *out = open_memstream(&line, &size);

	if (!out)
		return -ENOMEM;
	line_write(out, words, count);
	if (fclose(out) || !line)
		return -ENOMEM;
	line[size - 1] = '\0';
	setting.value = line + strlen(words[0]) + (count > 1);
	return subject ? option_settings_override(&options->settings, &setting)
		       : option_settings_append(&options->settings, &setting);
}

/* A drop-in is there to override, but two lines of one file are probably an oversight. */
static bool is_in_same_file(const struct option_setting *setting, const struct line_reader *reader)
{
	return setting && !strcmp(setting->file, reader->name);
}

static bool names_a_log_service(const struct option_spec *spec, const char *word)
{
	return spec->offset == offsetof(struct options, log_file) &&
	       option_word_is_among(word, " syslog rsyslog journald systemd ");
}

static int read_value(struct options *options, struct line_reader *reader,
		      const struct option_spec *spec, size_t count)
{
	const struct option_setting *before =
		option_settings_find(&options->settings, spec->name, "");
	struct option_setting now = {spec->name, "", NULL, reader->name, reader->number};
	int taken;

	if (names_a_log_service(spec, reader->words[1])) {
		line_doubt(reader,
			   "log_file %s is ignored; under systemd, leave log_file unset to log to "
			   "the journal, or give a file's full path",
			   reader->words[1]);
		return (int)count - 1;
	}
	taken = value_store(options, spec, reader->words + 1, count - 1);
	if (taken <= 0)
		return taken;
	now.value = options_text(options, spec->name);
	if (is_in_same_file(before, reader) && strcmp(before->value, now.value))
		line_doubt(reader,
			   "%s was already set to %.60s on line %" PRIu64 "; the later line wins",
			   spec->name, before->value, before->line);
	return option_settings_override(&options->settings, &now) ? -ENOMEM : taken;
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

/* Such as 0xfe80, which is not fe80::. Some sites do number their subnets from 1. */
static bool prefix_lacks_digits(const char *word, uint64_t prefix)
{
	return prefix > UINT8_MAX && !strncasecmp(word, "0x", 2) &&
	       strlen(word) < strlen("0xfe80000000000000");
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
	char subnet[NUMBER_TEXT_SIZE] = "default";
	const struct option_setting *before;

	if (count < 3 || !is_provider_name(reader->words[1]))
		return 0;
	wanted.is_default = !strcasecmp(reader->words[2], "default");
	if (!wanted.is_default && !prefix_parse(reader->words[2], &wanted.prefix))
		return 0;
	if (prefix_lacks_digits(reader->words[2], wanted.prefix))
		line_doubt(reader,
			   "the subnet prefix %.40s is too short; write all 16 digits, as in "
			   "0xfe80000000000000",
			   reader->words[2]);
	if (!wanted.is_default)
		snprintf(subnet, sizeof(subnet), "0x%016" PRIx64, wanted.prefix);
	before = option_settings_find(&options->settings, "provider", subnet);
	while (line < end &&
	       (line->is_default != wanted.is_default || line->prefix != wanted.prefix))
		line++;
	if (line == end) {
		if (!has_room(reader, options->provider_count))
			return 2;
		*line = wanted;
		options->provider_count++;
	} else if (is_in_same_file(before, reader) && strcasecmp(line->name, reader->words[1])) {
		line_doubt(reader, "the provider for %.40s was already %.60s; the later line wins",
			   reader->words[2], line->name);
	}
	if (text_replace(&line->name, reader->words[1]) ||
	    remember_words(options, reader, subnet, (char *[]){"provider", line->name, subnet}, 3))
		return -ENOMEM;
	return 2;
}

static int read_withheld(struct options *options, struct line_reader *reader)
{
	const char *name = reader->words[1];

	if (!is_provider_name(name) || (provider_word_is_file(name) && *name != '/'))
		return 0;
	ARRAY_FOREACH(known, options->withhold_qkey, options->withhold_qkey_count)
		if (!strcmp(*known, name))
			return 1;
	if (!has_room(reader, options->withhold_qkey_count))
		return 1;
	if (text_replace(&options->withhold_qkey[options->withhold_qkey_count++], name) ||
	    remember_words(options, reader, name, (char *[]){"withhold_qkey", reader->words[1]}, 2))
		return -ENOMEM;
	return 1;
}

static int read_grant(struct options *options, struct line_reader *reader,
		      const struct option_spec *spec, size_t count)
{
	const bool is_umad = spec->type == OPTION_GRANT_UMAD;
	const unsigned errors = reader->diagnostics->errors;
	const int taken = is_umad ? grantees_read_umad(&options->grantees, reader, count)
				  : grantees_read_shared_memory(&options->grantees, reader, count);
	struct provider_grants grants = grantees_find(&options->grantees, reader->words[1]);
	char size[NUMBER_TEXT_SIZE];
	char *const words[] = {(char *)spec->name, reader->words[1], grants.shm_prefix, size};

	if (taken <= 0 || reader->diagnostics->errors != errors)
		return taken;
	snprintf(size, sizeof(size), "%" PRIu64, grants.shm_size);
	if (remember_words(options, reader, words[1], words, is_umad ? 2 : ARRAY_SIZE(words)))
		return -ENOMEM;
	return taken;
}

/* Providers share the file, so an unknown name is passed on to them. */
static int read_foreign(struct options *options, struct line_reader *reader, size_t count)
{
	const char *name = reader->words[0];
	const struct option_spec *meant = option_suggest(name);
	size_t size = 0;

	if (!*name || name[strspn(name, NAME_LETTERS)]) {
		line_error(reader,
			   "\"%.60s\" is not an option's name; write `name value`, or start a "
			   "comment with #",
			   name);
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		size += strlen(reader->words[i]) + 1;
	if (options->foreign_bytes + size > OPTIONS_MAX_FOREIGN_BYTES) {
		line_error(reader, "there are more than %d bytes of unknown options",
			   OPTIONS_MAX_FOREIGN_BYTES);
		return 0;
	}
	if (option_word_is_among(name, " include .include include_dir includedir source import "))
		line_doubt(reader,
			   "ibacm has no %s; put the file into ibacm_opts.cfg.d/, with a name that "
			   "ends in .cfg",
			   name);
	else if (meant)
		line_doubt(reader, "unknown option \"%.60s\"; did you mean %s?", name, meant->name);
	else if (count == 1)
		line_doubt(reader, "unknown option \"%.60s\" has no value", name);
	else if (reader->diagnostics->is_strict)
		line_doubt(reader, "unknown option \"%.60s\"", name);
	options->foreign_bytes += size;
	return remember_words(options, reader, NULL, reader->words, count);
}

/* The values are those that `ib_acme -O` used to write, which nobody chose. */
static bool pass_over_retired(struct line_reader *reader, size_t count)
{
	static const struct {
		const char *name, *value;
	} retired[] = {{"client_wait", "300"}, {"sa_notices", "auto"}};

	ARRAY_FOREACH(option, retired, ARRAY_SIZE(retired)) {
		if (strcasecmp(reader->words[0], option->name) != 0)
			continue;
		if (count != 2 || strcasecmp(reader->words[1], option->value) != 0)
			line_doubt(reader, "%s no longer has any effect; delete the line",
				   option->name);
		return true;
	}
	return false;
}

static int read_line(struct options *options, struct line_reader *reader, size_t count)
{
	char *colon = strchr(reader->words[0], ':');
	const struct option_spec *spec;
	int taken;

	if (colon && !colon[1])
		*colon = '\0';
	spec = option_find(reader->words[0]);
	if (!spec)
		return pass_over_retired(reader, count) ? 0 : read_foreign(options, reader, count);
	if (count < 2 || !*reader->words[1])
		taken = 0;
	else if (spec->type == OPTION_PROVIDER)
		taken = read_provider(options, reader, count);
	else if (spec->type == OPTION_WITHHOLD_QKEY)
		taken = read_withheld(options, reader);
	else if (spec->type == OPTION_GRANT_UMAD || spec->type == OPTION_GRANT_SHARED_MEMORY)
		taken = read_grant(options, reader, spec, count);
	else
		taken = read_value(options, reader, spec, count);
	if (taken > 0)
		line_doubt_surplus(reader, count, 1 + (size_t)taken);
	else if (!taken)
		refuse_value(reader, spec, count);
	return MIN(taken, 0);
}

/* As stock's parser reads it: a switch is a digit, and `auto` is absent. */
static void write_value(FILE *out, const struct options *options, const struct option_spec *spec)
{
	const int64_t value = options_number(options, spec->name);

	if (is_auto_depth(spec, value))
		return;
	if ((spec->type == OPTION_SWITCH || spec->type == OPTION_SERVICE_IDS) &&
	    value <= SWITCH_YES)
		fprintf(out, "%s %" PRId64 "\n", spec->name, value);
	else
		line_write(out, (char *[]){(char *)spec->name, options->texts[spec - option_specs]},
			   2);
}

static void write_settings(FILE *out, const struct options *options, const struct option_spec *spec)
{
	ARRAY_FOREACH(setting, options->settings.items, options->settings.count) {
		if (spec ? strcmp(setting->name, spec->name) != 0
			 : option_find(setting->name) != NULL)
			continue;
		if (spec && spec->fallback)
			write_value(out, options, spec);
		else
			fprintf(out, "%s%s%s\n", setting->name, *setting->value ? " " : "",
				setting->value);
	}
}

/* The unknown lines, then the single values, then the lists; only what a file has set. */
static int clean_text_update(struct options *options)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return -ENOMEM;
	write_settings(out, options, NULL);
	for (int lists = 0; lists <= 1; lists++)
		ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
			if (lists == !spec->fallback)
				write_settings(out, options, spec);
	failed = ferror(out);
	if (fclose(out) || failed || !text) {
		free(text);
		return -ENOMEM;
	}
	free(options->clean_text);
	options->clean_text = text;
	return 0;
}

int options_add(struct options *options, FILE *file, const char *name,
		struct diagnostics *diagnostics)
{
	struct line_reader reader = {.file = file, .name = name, .diagnostics = diagnostics};
	int error;

	while (line_next(&reader)) {
		const size_t count = line_split(&reader);

		if (count)
			reader.error = read_line(options, &reader, count);
	}
	error = line_reader_close(&reader);
	return clean_text_update(options) ? -ENOMEM : error;
}

int options_read(struct options *options, FILE *file, const char *name,
		 struct diagnostics *diagnostics)
{
	int error = 0;

	*options = (struct options){0};
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
		if (spec->fallback &&
		    value_store(options, spec, (char *[]){(char *)spec->fallback}, 1) < 0)
			error = -ENOMEM;
	if (!error)
		error = file ? options_add(options, file, name, diagnostics)
			     : clean_text_update(options);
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
	grantees_free(&options->grantees);
	option_settings_free(&options->settings);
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
