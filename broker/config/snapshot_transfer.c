/* Writes a snapshot into a file and reads it back. Each part is its size and then its bytes. */
#include <errno.h>

#include "broker/config/snapshot.h"

struct totals {
	uint64_t preload_stamp, setting_count;
	uint32_t errors, doubts;
	uint64_t has_address_file;
};

struct input {
	FILE *file;
	uint64_t file_size;
	int error;
};

static FILE *stream_from_start(int fd, const char *mode)
{
	AUTO_CLOSE int copy = lseek(fd, 0, SEEK_SET) ? -1 : dup(fd);
	FILE *file = copy < 0 ? NULL : fdopen(copy, mode);

	if (file)
		take_fd(&copy);
	return file;
}

static void put(FILE *out, const void *bytes, uint64_t size)
{
	fwrite(&size, sizeof(size), 1, out);
	if (size)
		fwrite(bytes, size, 1, out);
}

static void put_text(FILE *out, const char *text)
{
	put(out, text, strlen(text));
}

int config_snapshot_write(const struct config_snapshot *snapshot, int fd)
{
	const struct options *options = &snapshot->options;
	const struct address_file *addresses = &snapshot->addresses;
	const struct provider_files *providers = &snapshot->providers;
	const struct totals totals = {snapshot->preload_stamp, options->settings.count,
				      snapshot->errors, snapshot->doubts,
				      snapshot->has_address_file};
	FILE *out = stream_from_start(fd, "w");
	bool failed;

	if (!out)
		return -errno;
	fwrite(&totals, sizeof(totals), 1, out);
	put_text(out, snapshot->notes);
	put_text(out, snapshot->first_error);
	put(out, addresses->lines, addresses->count * sizeof(*addresses->lines));
	put(out, providers->files, providers->count * sizeof(*providers->files));
	put_text(out, options->clean_text);
	ARRAY_FOREACH(setting, options->settings.items, options->settings.count) {
		put_text(out, setting->name);
		put_text(out, setting->subject);
		put_text(out, setting->value);
		put_text(out, setting->file);
		fwrite(&setting->line, sizeof(setting->line), 1, out);
	}
	failed = ferror(out);
	return fclose(out) || failed ? -EIO : 0;
}

static bool get_fixed(struct input *in, void *bytes, size_t size)
{
	if (!in->error && size && fread(bytes, size, 1, in->file) != 1)
		in->error = -EBADMSG;
	return !in->error;
}

/* Returns `*count` items with a NUL after them, for the caller to free; NULL after any error. */
static void *get(struct input *in, size_t item_size, size_t *count)
{
	uint64_t size = 0;
	char *bytes;

	if (get_fixed(in, &size, sizeof(size)) && (size > in->file_size || size % item_size))
		in->error = -EBADMSG;
	if (in->error)
		return NULL;
	bytes = calloc(size + 1, 1);
	if (!bytes)
		in->error = -ENOMEM;
	if (!get_fixed(in, bytes, size)) {
		free(bytes);
		return NULL;
	}
	*count = size / item_size;
	return bytes;
}

static char *get_text(struct input *in)
{
	size_t length;

	return get(in, 1, &length);
}

static void get_setting(struct input *in, struct option_settings *settings)
{
	char *texts[4];
	uint64_t line;

	ARRAY_FOREACH(text, texts, ARRAY_SIZE(texts))
		*text = get_text(in);
	if (get_fixed(in, &line, sizeof(line)))
		in->error = option_settings_append(
			settings,
			&(struct option_setting){texts[0], texts[1], texts[2], texts[3], line});
	ARRAY_FOREACH(text, texts, ARRAY_SIZE(texts))
		free(*text);
}

/* The clean text gives the values again, but not the files that they came from. */
static void get_options(struct input *in, struct options *options, uint64_t setting_count)
{
	char *text = get_text(in);
	FILE *file = text && *text ? fmemopen(text, strlen(text), "r") : NULL;
	struct diagnostics already_made = {0};

	if (!text)
		return;
	in->error = *text && !file ? -ENOMEM : options_read(options, file, "", &already_made);
	if (file)
		fclose(file);
	free(text);
	option_settings_free(&options->settings);
	for (uint64_t i = 0; i < setting_count && !in->error; i++)
		get_setting(in, &options->settings);
}

int config_snapshot_read(struct config_snapshot *snapshot, int fd)
{
	struct address_file *addresses = &snapshot->addresses;
	struct provider_files *providers = &snapshot->providers;
	const off_t size = lseek(fd, 0, SEEK_END);
	struct input in = {.file = stream_from_start(fd, "r"), .file_size = (uint64_t)size};
	struct totals totals = {0};

	*snapshot = (struct config_snapshot){0};
	if (!in.file)
		return -errno;
	get_fixed(&in, &totals, sizeof(totals));
	snapshot->preload_stamp = totals.preload_stamp;
	snapshot->errors = totals.errors;
	snapshot->doubts = totals.doubts;
	snapshot->has_address_file = totals.has_address_file;
	snapshot->notes = get_text(&in);
	snapshot->first_error = get_text(&in);
	addresses->lines = get(&in, sizeof(*addresses->lines), &addresses->count);
	providers->files = get(&in, sizeof(*providers->files), &providers->count);
	get_options(&in, &snapshot->options, totals.setting_count);
	fclose(in.file);
	if (in.error)
		config_snapshot_free(snapshot);
	return in.error;
}
