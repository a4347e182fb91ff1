#include "ipc/options/option_settings.h"

#include <errno.h>
#include <stdio.h>

/* All four texts are in the name's allocation. */
static void setting_free(const struct option_setting *setting)
{
	free((char *)setting->name);
}

int option_settings_append(struct option_settings *settings, const struct option_setting *setting)
{
	struct option_setting *items = settings->items, *copy;
	char *texts;

	if (powerof2(settings->count))
		items = reallocarray(items, MAX(1, 2 * settings->count), sizeof(*items));
	if (!items)
		return -ENOMEM;
	settings->items = items;
	if (asprintf(&texts, "%s%c%s%c%s%c%s", setting->name, 0, setting->subject, 0,
		     setting->value, 0, setting->file) < 0)
		return -ENOMEM;
	copy = &items[settings->count++];
	*copy = (struct option_setting){.name = texts, .line = setting->line};
	copy->subject = copy->name + strlen(copy->name) + 1;
	copy->value = copy->subject + strlen(copy->subject) + 1;
	copy->file = copy->value + strlen(copy->value) + 1;
	return 0;
}

const struct option_setting *option_settings_find(const struct option_settings *settings,
						  const char *name, const char *subject)
{
	ARRAY_FOREACH(setting, settings->items, settings->count)
		if (!strcmp(setting->name, name) && !strcmp(setting->subject, subject))
			return setting;
	return NULL;
}

int option_settings_override(struct option_settings *settings, const struct option_setting *setting)
{
	const struct option_setting *old =
		option_settings_find(settings, setting->name, setting->subject);

	if (old) {
		const size_t at = (size_t)(old - settings->items);

		setting_free(old);
		memmove(&settings->items[at], old + 1, (--settings->count - at) * sizeof(*old));
	}
	return option_settings_append(settings, setting);
}

void option_settings_free(struct option_settings *settings)
{
	ARRAY_FOREACH(setting, settings->items, settings->count)
		setting_free(setting);
	free(settings->items);
	*settings = (struct option_settings){0};
}
