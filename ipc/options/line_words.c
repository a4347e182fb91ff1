/* Splits a line into words: blanks, quotes, comments, and `=` after the first word. */
#include "ipc/options/line_reader.h"

#define BLANKS " \t\v\f"

static const struct lookalike {
	const char *utf8;
	char plain;
} lookalikes[] = {
	{"\xef\xbb\xbf", ' '}, /* byte order mark, which `cat` also leaves in mid-file */
	{"\xc2\xa0", ' '},     /* no-break space */
	{"\xe2\x80\xaf", ' '}, /* narrow no-break space */
	{"\xe2\x80\x8b", ' '}, /* zero-width space */
	{"\xe2\x80\x9c", '"'},	{"\xe2\x80\x9d", '"'}, {"\xe2\x80\x98", '\''},
	{"\xe2\x80\x99", '\''}, {"\xe2\x88\x92", '-'},
};

static const struct lookalike *lookalike_at(const char *text)
{
	if ((unsigned char)*text >= 0x80)
		ARRAY_FOREACH(lookalike, lookalikes, ARRAY_SIZE(lookalikes))
			if (!strncmp(text, lookalike->utf8, strlen(lookalike->utf8)))
				return lookalike;
	return NULL;
}

/* The bytes of one of Unicode's rarer spaces at `text`, or 0. Latin-1 has one too. */
static size_t rare_space_length(const char *text, bool follows_ascii)
{
	static const char *const spaces[] = {"\xe1\x9a\x80", "\xe2\x81\x9f", "\xe2\x81\xa0",
					     "\xe3\x80\x80"};
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] <= 0xa0)
		return bytes[0] == 0xa0 && follows_ascii;
	/* U+2000 to U+200F: the typographer's widths, and marks that have none. */
	if (bytes[0] == 0xe2 && bytes[1] == 0x80 && bytes[2] >> 4 == 8)
		return 3;
	ARRAY_FOREACH(space, spaces, ARRAY_SIZE(spaces))
		if (!strncmp(text, *space, strlen(*space)))
			return strlen(*space);
	return 0;
}

char *line_tidy(struct line_reader *reader)
{
	char *out = reader->text;
	bool is_in_path = false; /* where a rare space may be part of a file's name */

	for (const char *in = reader->text; *in; out++) {
		const struct lookalike *lookalike = lookalike_at(in);
		const bool follows_ascii = out == reader->text || (unsigned char)out[-1] < 0x80;
		const size_t space = is_in_path ? 0 : rare_space_length(in, follows_ascii);

		is_in_path |= *in == '/';
		if (space) {
			*out = ' ';
			in += space;
			continue;
		}
		*out = *(lookalike ? &lookalike->plain : in);
		in += lookalike ? strlen(lookalike->utf8) : 1;
	}
	*out = '\0';
	return reader->text + strspn(reader->text, BLANKS);
}

static bool is_quote(char letter)
{
	return letter == '"' || letter == '\'';
}

/* A `#` ends a word, unless the word is a path: stock takes /var/log/a#1 whole. */
static size_t bare_length(const char *word, bool is_first)
{
	const size_t length = strcspn(word, is_first ? BLANKS "#=" : BLANKS "#");

	return !is_first && memchr(word, '/', length) ? strcspn(word, BLANKS) : length;
}

static bool has_control_character(const char *word)
{
	for (; *word; word++)
		if ((unsigned char)*word < ' ' || *word == 0x7f)
			return true;
	return false;
}

/* Stores the word at `at` and returns what follows it, or NULL after a diagnostic. */
static char *take_word(struct line_reader *reader, char *at, size_t index)
{
	const char *separators = index ? BLANKS : BLANKS "=";
	char *end, *next;

	if (is_quote(*at)) {
		end = strchr(at + 1, *at);
		if (!end || (end[1] && end[1] != '#' && !strchr(separators, end[1]))) {
			line_error(reader, "%.60s has no closing quote at the end of a word", at);
			return NULL;
		}
		at++;
		next = end + 1;
	} else {
		next = end = at + bare_length(at, !index);
	}
	next += strspn(next, separators);
	if (*next == '#')
		*next = '\0';
	*end = '\0';
	if (has_control_character(at)) {
		line_error(reader, "\"%.60s\" has a control character in it", at);
		return NULL;
	}
	reader->words[index] = at;
	return next;
}

size_t line_split(struct line_reader *reader)
{
	char *at = line_tidy(reader);
	size_t count = 0;

	if (*at == '#')
		return 0;
	while (*at && count < LINE_MAX_WORDS) {
		at = take_word(reader, at, count++);
		if (!at)
			return 0;
	}
	if (*at) {
		line_error(reader, "this line has more than %d words", LINE_MAX_WORDS);
		return 0;
	}
	return count;
}

void line_write(FILE *out, char *const *words, size_t count)
{
	fputs(words[0], out);
	for (size_t i = 1; i < count; i++) {
		const char *word = words[i], *quote = "";

		if (!*word || word[bare_length(word, false)] || is_quote(*word) ||
		    (i == 1 && *word == '='))
			quote = strchr(word, '"') ? "'" : "\"";
		fprintf(out, " %s%s%s", quote, word, quote);
	}
	fputc('\n', out);
}

void line_doubt_surplus(struct line_reader *reader, size_t count, size_t wanted)
{
	if (count > wanted)
		line_doubt(reader,
			   "\"%.60s\" and what follows it is ignored; start a comment with #, "
			   "and put quotes around a value with spaces",
			   reader->words[wanted]);
}

static unsigned digit_value(char letter)
{
	const int lower = letter | 0x20;

	if (letter >= '0' && letter <= '9')
		return (unsigned)(letter - '0');
	return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : 16;
}

const char *digits_read(const char *text, unsigned base, uint64_t *value)
{
	const char *at;

	if (text[0] == '0' && (text[1] | 0x20) == 'x') {
		text += 2;
		base = 16;
	}
	*value = 0;
	for (at = text; digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit_value(*at), value))
			return NULL;
	return at == text ? NULL : at;
}
