/* Reads text as a file, keeps what the reader says about it, and spoils clean text. */
#ifndef TESTS_UNIT_CONFIG_SUPPORT_H
#define TESTS_UNIT_CONFIG_SUPPORT_H

#include <criterion/criterion.h>

#include "ipc/options/options.h"

#define BOM "\xef\xbb\xbf"

/* All messages since the last file_with(), each followed by a newline. */
extern char said[];
extern struct diagnostics diagnostics;

/* Closes the file before it. */
FILE *file_with_bytes(const void *bytes, size_t size);
FILE *file_with(const char *text);

/* The result lasts until the next call. */
const struct options *options_from(FILE *file);

/* `text` with its one %s replaced by `count` times `letter`; it lasts until the next call. */
const char *with_run(const char *text, char letter, size_t count);

#define expect_silence() cr_expect(!*said && !diagnostics.errors && !diagnostics.doubts, "%s", said)
#define expect_said(text) cr_expect(strstr(said, text), "wanted \"%s\" in: %s", text, said)

/*
 * The same lines as an editor or a person might have saved them. Words with a slash keep their
 * case. `has_words` adds quotes and `=`, which make no sense in a route file.
 */
FILE *dirty_file_with(const char *clean, bool has_words, unsigned seed);

#endif
