/* The line reader that all formats share. */
#include <errno.h>

#include "ipc/options/line_reader.h"
#include "support.h"

/* Each line that has words, as `number:word|word;`. */
static const char *words_of(FILE *file)
{
	static char text[4096];
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct line_reader reader = {.file = file, .name = "f", .diagnostics = &diagnostics};

	text[0] = '\0';
	while (line_next(&reader)) {
		const size_t count = line_split(&reader);

		if (count)
			fprintf(out, "%d:", (int)reader.number);
		for (size_t i = 0; i < count; i++)
			fprintf(out, "%s%c", reader.words[i], i + 1 < count ? '|' : ';');
	}
	cr_assert_eq(line_reader_close(&reader), 0);
	fclose(out);
	return text;
}

Test(lines, words_and_numbers)
{
	static const char *const cases[][2] = {
		{"", ""},
		{"a b", "1:a|b;"},
		{"a\nb\r\nc\rd\n\re", "1:a;2:b;3:c;4:d;6:e;"},
		{BOM "a b\n" BOM "# c\n" BOM "d", "1:a|b;3:d;"},
		{"\t a \t b \n  # c d\n", "1:a|b;"},
		{"a b#c\nd e # it's\nf#g", "1:a|b;2:d|e;3:f;"},
		{"a /log/b#1 #c", "1:a|/log/b#1;"},
		{"a=b\nc = d\ne =f=g h=", "1:a|b;2:c|d;3:e|f=g|h=;"},
		{"a \"b # c\" 'd\"e' '' it's", "1:a|b # c|d\"e||it's;"},
		{"a\xc2\xa0\xe2\x80\x9c"
		 "b c\xe2\x80\x9d caf\xc3\xa9",
		 "1:a|b c|caf\xc3\xa9;"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_expect_str_eq(words_of(file_with(cases[i][0])), cases[i][1], "case %zu", i);
		expect_silence();
	}
}

Test(lines, a_line_end_may_fall_anywhere_in_the_buffer)
{
	for (size_t edge = BUFSIZ; edge <= 5 * (size_t)BUFSIZ; edge += BUFSIZ)
		for (size_t length = edge - 16; length < edge + 4; length++) {
			const char *text = with_run("a b #%s\r\nc d\r\ne", 'x', length);

			cr_expect_str_eq(words_of(file_with(text)), "1:a|b;2:c|d;3:e;");
			expect_silence();
		}
}

Test(lines, a_bad_line_costs_only_itself)
{
	static const char *const cases[][2] = {
		{"a\nb \"c%s\nd", "f:2: \"c has no closing quote"},
		{"a\nb 'c'd%s\nd", "f:2: 'c'd has no closing quote"},
		{"a\nb \x1b[2J%s\nd", "f:2: \"\\x1b[2J\" has a control character"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_expect_str_eq(words_of(file_with(with_run(cases[i][0], 0, 0))), "1:a;3:d;");
		expect_said(cases[i][1]);
	}
	cr_expect_str_eq(words_of(file_with_bytes("a\rb\0\0c\rd", 8)), "1:a;3:d;");
	expect_said("f:2: this line has a NUL byte");
	cr_expect_str_eq(words_of(file_with_bytes("a\nb 2\0000\nd", 9)), "1:a;3:d;");
	expect_said("f:2: this line has a NUL byte");
	cr_expect_eq(diagnostics.errors, 1);
}

Test(lines, utf16_gets_one_message)
{
	static const char cases[][8] = {"\xff\xfe"
					"a\0 \0b\0",
					"\xfe\xff\0a\0 \0b", "a\0 \0b\0\n\0", "\0a\0 \0b\0\n"};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_expect_str_empty(words_of(file_with_bytes(cases[i], sizeof(cases[i]))));
		expect_said("f:1: this file is UTF-16");
		cr_expect_eq(diagnostics.errors, 1);
	}
}

Test(lines, diagnostics_are_all_counted_but_not_all_shown)
{
	char text[2 * 1000 + 1] = "";
	size_t shown = 0;

	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = i % 2 ? '\n' : '"';
	words_of(file_with(text));
	for (const char *at = said; (at = strchr(at, '\n')); at++)
		shown++;
	cr_expect_eq(diagnostics.errors, 1000);
	cr_expect_eq(shown, LINE_MAX_DIAGNOSTICS + 1);
	expect_said("f:51: too many faults");
}

Test(lines, a_read_error_is_not_the_end_of_the_file)
{
	FILE *file = fopen("/", "r");
	struct options options;

	cr_assert(file);
	cr_expect_eq(options_read(&options, file, "f", &diagnostics), -EISDIR);
	fclose(file);
}
