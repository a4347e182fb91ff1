#include "support.h"

#include <ctype.h>

char said[65536];
struct diagnostics diagnostics;

static FILE *current_file;
static struct options current_options;
static char *current_run;

static void keep(UNUSED void *context, const char *text)
{
	const size_t used = strlen(said);

	snprintf(said + used, sizeof(said) - used, "%s\n", text);
}

FILE *file_with_bytes(const void *bytes, size_t size)
{
	if (current_file)
		fclose(current_file);
	current_file = fmemopen(NULL, size + 1, "w+");
	cr_assert(current_file);
	cr_assert_eq(fwrite(bytes, 1, size, current_file), size);
	rewind(current_file);
	said[0] = '\0';
	diagnostics = (struct diagnostics){.say = keep};
	return current_file;
}

FILE *file_with(const char *text)
{
	return file_with_bytes(text, strlen(text));
}

const struct options *options_from(FILE *file)
{
	options_free(&current_options);
	cr_assert_eq(options_read(&current_options, file, "f", &diagnostics), 0);
	return &current_options;
}

const char *with_run(const char *text, char letter, size_t count)
{
	const char *mark = strstr(text, "%s");
	const size_t before = (size_t)(mark - text);

	free(current_run);
	current_run = malloc(strlen(text) + count);
	cr_assert(current_run);
	memcpy(current_run, text, before);
	memset(current_run + before, letter, count);
	memcpy(current_run + before + count, mark + 2, strlen(mark + 2) + 1);
	return current_run;
}

#define PICK(seed, ...) \
	((const char *[]){__VA_ARGS__}[rand_r(seed) % ARRAY_SIZE(((const char *[]){__VA_ARGS__}))])

static void put_word(FILE *out, const char *word, size_t length, bool may_quote, unsigned *seed)
{
	const char *quote = may_quote ? PICK(seed, "", "", "", "\"", "'") : "";
	const bool shouts = !memchr(word, '/', length) && rand_r(seed) % 3 == 0;

	fputs(quote, out);
	for (size_t i = 0; i < length; i++)
		fputc(shouts ? toupper(word[i]) : word[i], out);
	fputs(quote, out);
}

static void put_line(FILE *out, const char *line, bool has_words, unsigned *seed)
{
	bool is_path = false, has_path = false;

	fputs(PICK(seed, "", "", "  ", "\t", BOM), out);
	for (size_t index = 0; *line != '\n'; index++) {
		const size_t length = strcspn(line, " \n");

		if (index == 1 && has_words && rand_r(seed) % 2)
			fputs(PICK(seed, "=", " = ", "\t=", "= "), out);
		else if (index)
			fputs(PICK(seed, " ", "\t", "    ", " \t ", "\xc2\xa0"), out);
		if (index && !has_path)
			fputs(PICK(seed, "", "", "\xa0", "\xe3\x80\x80", "\xe2\x80\x89"), out);
		put_word(out, line, length, has_words, seed);
		is_path = memchr(line, '/', length);
		has_path |= is_path;
		line += length + (line[length] == ' ');
	}
	fputs(PICK(seed, "", "", " ", "\t\t", " # it's \"5\" = 6", is_path ? " #x" : "#x"), out);
}

FILE *dirty_file_with(const char *clean, bool has_words, unsigned seed)
{
	const char *usual_end = PICK(&seed, "\n", "\r\n", "\r", NULL);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert(out);
	for (const char *line = clean; *line;) {
		const char *end = usual_end ? usual_end : PICK(&seed, "\n", "\r\n", "\r");

		put_line(out, line, has_words, &seed);
		if (rand_r(&seed) % 16 == 0)
			fprintf(out, " #%*s", rand_r(&seed) % 150000, "timeout 1");
		line = strchr(line, '\n') + 1;
		if (*line || rand_r(&seed) % 2)
			fputs(end, out);
		if (*line && rand_r(&seed) % 4 == 0)
			fprintf(out, "%s%s", PICK(&seed, "", " ", "  # retries 9", "#\xe9"), end);
	}
	fclose(out);
	file_with_bytes(text, size);
	free(text);
	return current_file;
}
