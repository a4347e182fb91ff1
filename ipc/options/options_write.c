/* Writes the commented options file of `ib_acme -O`. */
#include <errno.h>

#include "ipc/options/option_table.h"

enum {
	COMMENT_WIDTH = 76
};

static void write_comment(FILE *out, const char *text)
{
	while (*text) {
		size_t length = strlen(text);

		if (length > COMMENT_WIDTH) {
			const char *space = memrchr(text, ' ', COMMENT_WIDTH + 1);

			length = space ? (size_t)(space - text) : COMMENT_WIDTH;
		}
		fprintf(out, "# %.*s\n", (int)length, text);
		text += length + (text[length] == ' ');
	}
}

int options_write_defaults(FILE *out)
{
	write_comment(out, "Options for ibacm and its providers, one `name value` to a line. These "
			   "are the defaults; see ibacm_opts.cfg(5). After a change, run `ibacm "
			   "--check` and then `ibacmctl reload`.");
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT) {
		char valid[OPTION_VALID_SIZE], values[OPTION_VALID_SIZE + 16];

		snprintf(values, sizeof(values), "Takes %s.", option_describe_valid(spec, valid));
		fputc('\n', out);
		write_comment(out, spec->help);
		write_comment(out, values);
		if (spec->example)
			fprintf(out, "# %s %s\n", spec->name, spec->example);
		else
			fprintf(out, "%s %s\n", spec->name, spec->fallback);
	}
	if (fflush(out))
		return -errno;
	return ferror(out) ? -EIO : 0;
}
