#include "ipc/config/option_settings.h"

#include <errno.h>

static void setting_free(struct option_setting *setting)
{
	free(setting->name);
	free(setting->value);
	free(setting->file);
}

int option_settings_append(struct option_settings *settings, const struct option_setting *setting)
{
	struct option_setting copy = {strdup(setting->name), strdup(setting->value),
				      strdup(setting->file), setting->line};
	struct option_setting *items = settings->items;

	if (powerof2(settings->count))
		items = reallocarray(items, MAX(1, 2 * settings->count), sizeof(*items));
	if (items)
		settings->items = items;
	if (!items || !copy.name || !copy.value || !copy.file) {
		setting_free(&copy);
		return -ENOMEM;
	}
	items[settings->count++] = copy;
	return 0;
}

struct option_setting *option_settings_find(const struct option_settings *settings,
					    const char *name, const char *last_word)
{
	for (size_t i = settings->count; i--;) {
		struct option_setting *setting = &settings->items[i];
		const char *space = strrchr(setting->value, ' ');

		if (!strcmp(setting->name, name) &&
		    (!last_word || !strcmp(space ? space + 1 : setting->value, last_word)))
			return setting;
	}
	return NULL;
}

void option_settings_remove(struct option_settings *settings, struct option_setting *setting)
{
	const struct option_setting *last = &settings->items[--settings->count];

	setting_free(setting);
	memmove(setting, setting + 1, (size_t)(last - setting) * sizeof(*setting));
}

void option_settings_free(struct option_settings *settings)
{
	ARRAY_FOREACH(setting, settings->items, settings->count)
		setting_free(setting);
	free(settings->items);
	*settings = (struct option_settings){0};
}
