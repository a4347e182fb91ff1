/* The options file: every value is in range, and the clean text says the same as the input. */
#include "ipc/options/option_table.h"
#include "tests/fuzz/fuzz.h"

static struct diagnostics read_text(struct options *options, const void *data, size_t size)
{
	struct diagnostics diagnostics = {.say = require_plain_text};
	FILE *file = file_of(data, size);

	REQUIRE(!options_read(options, file, "options", &diagnostics));
	fclose(file);
	return diagnostics;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct options first, second;

	read_text(&first, data, size);
	REQUIRE(!read_text(&second, first.clean_text, strlen(first.clean_text)).errors);
	REQUIRE(!strcmp(first.clean_text, second.clean_text));
	for (size_t i = 0; i < OPTIONS_COUNT; i++) {
		const struct option_spec *spec = &option_specs[i];
		int64_t value;

		if (!spec->fallback)
			continue;
		REQUIRE(!strcmp(first.texts[i], second.texts[i]));
		if (spec->type != OPTION_NUMBER)
			continue;
		value = options_number(&first, spec->name);
		REQUIRE((value >= spec->least && value <= spec->most) ||
			(spec->word && value == spec->word_value));
	}
	options_free(&first);
	options_free(&second);
	return 0;
}
