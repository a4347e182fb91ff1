/* What a change of the options means for the providers. */
#include "ipc/options/option_table.h"

static const struct option_setting *next_unknown(const struct option_settings *settings, size_t *at)
{
	while (*at < settings->count && option_find(settings->items[*at].name))
		++*at;
	return *at < settings->count ? &settings->items[(*at)++] : NULL;
}

const char *options_change_for_providers(const struct options *old, const struct options *new)
{
	size_t old_at = 0, new_at = 0;

	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
		if (spec->fallback && spec->reader == READ_BY_PROVIDERS &&
		    strcmp(options_text(old, spec->name), options_text(new, spec->name)))
			return spec->name;
	for (;;) {
		const struct option_setting *before = next_unknown(&old->settings, &old_at);
		const struct option_setting *after = next_unknown(&new->settings, &new_at);

		if (!after)
			return before ? before->name : NULL;
		if (!before || strcmp(before->name, after->name) ||
		    strcmp(before->value, after->value))
			return after->name;
	}
}
