/* Finds, opens and reads every configuration file. */
#include "broker/config/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "ipc/options/option_table.h"
#include "ipc/options/preload.h"
#include "ipc/paths.h"

struct reading {
	struct config_snapshot *snapshot;
	const struct config_sources *sources;
	struct diagnostics diagnostics;
	FILE *notes;
};

enum file_kind {
	FILE_OPTIONAL,
	FILE_REQUIRED,
	FILE_PRELOAD /* required, and opened again by each worker */
};

struct source {
	const char *path;
	enum file_kind kind;
	FILE *file; /* or NULL, with the error */
	int error;
};

typedef int read_fn(struct reading *reading, FILE *file, const char *path);

static void keep_diagnostic(void *context, const char *text)
{
	struct reading *reading = context;
	struct config_snapshot *snapshot = reading->snapshot;

	fprintf(reading->notes, "%s\n", text);
	if (reading->diagnostics.errors && !snapshot->first_error)
		snapshot->first_error = strdup(text);
}

static void refuse_file(struct reading *reading, const char *path, int error)
{
	reading->diagnostics.errors++;
	diagnostics_say(&reading->diagnostics, path, "cannot be read: %s",
			error == -ESPIPE ? "it is not a regular file" : strerror(-error));
}

/* `-O /dev/null` and `-O <(command)` are of use, but a named FIFO may never get a writer. */
static bool is_usable_stream(const struct reading *reading, int fd, const struct stat *status)
{
	struct statfs file_system;

	if (S_ISCHR(status->st_mode))
		return status->st_rdev == makedev(1, 3);
	return reading->sources->purpose != CONFIG_FOR_RELOAD && !fstatfs(fd, &file_system) &&
	       file_system.f_type == PIPEFS_MAGIC;
}

static int open_file(const struct reading *reading, const char *path, enum file_kind kind,
		     FILE **file)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	if (!S_ISREG(status.st_mode) &&
	    (kind == FILE_PRELOAD || !is_usable_stream(reading, fd, &status)))
		return -ESPIPE;
	if (fcntl(fd, F_SETFL, 0) || !(*file = fdopen(fd, "r")))
		return -errno;
	take_fd(&fd);
	return 0;
}

static struct source source_open(const struct reading *reading, const char *path,
				 enum file_kind kind)
{
	struct source source = {.path = path, .kind = kind};

	source.error = open_file(reading, path, kind, &source.file);
	return source;
}

static void source_read(struct reading *reading, const struct source *source, read_fn *reader)
{
	const struct diagnostics *now = &reading->diagnostics, before = *now;
	const int error =
		source->file ? reader(reading, source->file, source->path) : source->error;

	if (error && (error != -ENOENT || source->kind != FILE_OPTIONAL))
		refuse_file(reading, source->path, error);
	if (reading->sources->passed && now->errors == before.errors &&
	    now->doubts == before.doubts)
		reading->sources->passed(source->path, !error);
}

static void source_close(struct source *source)
{
	if (source->file)
		fclose(source->file);
}

static void read_file(struct reading *reading, const char *path, enum file_kind kind,
		      read_fn *reader)
{
	struct source source = source_open(reading, path, kind);

	source_read(reading, &source, reader);
	source_close(&source);
}

static int read_options(struct reading *reading, FILE *file, const char *path)
{
	return options_add(&reading->snapshot->options, file, path, &reading->diagnostics);
}

static int read_addresses(struct reading *reading, FILE *file, const char *path)
{
	struct config_snapshot *snapshot = reading->snapshot;
	const int error =
		address_file_read(&snapshot->addresses, file, path,
				  snapshot->options.support_ips_in_addr_cfg, &reading->diagnostics);

	snapshot->has_address_file = !error;
	return error;
}

static void note_host(void *has_host, UNUSED const struct acm_key *address,
		      UNUSED const union ibv_gid *gid)
{
	*(bool *)has_host = true;
}

/* An empty file is valid, but is also what a failed export leaves. */
static int check_hosts(struct reading *reading, FILE *file, const char *path)
{
	bool has_host = false;
	const int error = hosts_file_read(file, path, note_host, &has_host, &reading->diagnostics);

	if (!error && !has_host)
		diagnostics_say(&reading->diagnostics, path,
				"this hosts file has no address in it");
	return error;
}

static int check_routes(struct reading *reading, FILE *file, const char *path)
{
	return route_file_read(file, path, 0, 0, NULL, NULL, &reading->diagnostics);
}

static bool ends_in(const char *name, const char *end)
{
	return strlen(name) >= strlen(end) && !strcmp(name + strlen(name) - strlen(end), end);
}

static bool is_drop_in(const char *name)
{
	return ends_in(name, ".cfg") || ends_in(name, ".conf");
}

/* Editors, package managers and Ansible leave files such as .a.cfg.swp, a.cfg~ and a.cfg.rpmnew. */
static int is_not_leftover(const struct dirent *entry)
{
	const char *name = entry->d_name;

	if (name[0] == '.')
		return false;
	return is_drop_in(name) || !(strstr(name, ".cfg") || strstr(name, ".conf"));
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static void read_drop_in(struct reading *reading, const char *directory, const char *name)
{
	char path[PATH_MAX + NAME_MAX + 1];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	if (is_drop_in(name)) {
		read_file(reading, path, FILE_REQUIRED, read_options);
		return;
	}
	reading->diagnostics.doubts++;
	diagnostics_say(&reading->diagnostics, path,
			"not read, as its name does not end in .cfg or .conf");
}

static void read_drop_ins(struct reading *reading, const char *options_path)
{
	struct dirent **entries = NULL;
	char directory[PATH_MAX];
	int count;

	snprintf(directory, sizeof(directory), "%s.d", options_path);
	count = scandir(directory, &entries, is_not_leftover, by_bytes);
	if (count < 0 && errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG)
		refuse_file(reading, directory, -errno);
	if (count > DROP_INS_MAX) {
		reading->diagnostics.errors++;
		diagnostics_say(&reading->diagnostics, directory, "there may be only %d files here",
				DROP_INS_MAX);
	}
	for (int i = 0; i < count; i++) {
		if (i < DROP_INS_MAX)
			read_drop_in(reading, directory, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

/* Stamped before it is read, so that a change during the reading shows at the next reload. */
static struct source open_preload_file(struct reading *reading, const char *path)
{
	uint64_t *stamp = &reading->snapshot->preload_stamp;
	struct stat status;

	if (path && !stat(path, &status)) {
		const uint64_t marks[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
					  (uint64_t)status.st_ctim.tv_sec,
					  (uint64_t)status.st_ctim.tv_nsec};

		/* Not hash_bytes(): another process must come to the same number. */
		ARRAY_FOREACH(mark, marks, ARRAY_SIZE(marks))
			*stamp = *stamp * UINT64_C(0x100000001b3) + *mark;
	}
	if (!path || reading->sources->purpose == CONFIG_FOR_START)
		return (struct source){0};
	return source_open(reading, path, FILE_PRELOAD);
}

static int read_preload_files(struct reading *reading)
{
	const struct config_snapshot *snapshot = reading->snapshot;
	const struct config_sources *sources = reading->sources;
	struct source hosts = open_preload_file(reading, options_hosts_file(&snapshot->options));
	struct source routes = open_preload_file(reading, options_route_file(&snapshot->options));
	const int error = sources->before_preload ? sources->before_preload(snapshot) : 0;

	if (!error && hosts.path)
		source_read(reading, &hosts, check_hosts);
	if (!error && routes.path)
		source_read(reading, &routes, check_routes);
	source_close(&hosts);
	source_close(&routes);
	return error;
}

static bool is_listed(const struct provider_files *providers, const char *path)
{
	ARRAY_FOREACH(file, providers->files, providers->count)
		if (!strcmp(file->path, path))
			return true;
	return false;
}

/* Only loading a provider tells its name, so no more than a strict check goes by its file's. */
static void doubt_unknown_provider(struct reading *reading, const struct option_setting *setting)
{
	const struct provider_files *providers = &reading->snapshot->providers;
	const struct option_spec *spec = option_find(setting->name);
	char name[ACM_MAX_PROV_NAME], place[PATH_MAX];

	if (!spec || spec->fallback)
		return;
	snprintf(place, sizeof(place), "%.500s:%" PRIu64, setting->file, setting->line);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(setting->value, " "), setting->value);
	if (spec->type == OPTION_GRANT_UMAD || spec->type == OPTION_GRANT_SHARED_MEMORY ||
	    (spec->type == OPTION_WITHHOLD_QKEY && *setting->subject == '/')) {
		if (is_listed(providers, setting->subject))
			return;
		diagnostics_say(&reading->diagnostics, place,
				"%.300s is not a provider's file, so nothing is %s; give the "
				"path that `ibacmctl status` shows",
				setting->subject,
				spec->type == OPTION_WITHHOLD_QKEY ? "withheld" : "granted");
	} else {
		if (!reading->diagnostics.is_strict || provider_word_is_file(setting->value) ||
		    provider_files_suggest(providers, name))
			return;
		diagnostics_say(
			&reading->diagnostics, place,
			"unknown provider \"%s\": there is no lib%s.so in provider_lib_path", name,
			name);
	}
	reading->diagnostics.doubts++;
}

static int find_providers(struct reading *reading)
{
	struct config_snapshot *snapshot = reading->snapshot;
	const struct options *options = &snapshot->options;
	const char *directory = *options->provider_lib_path ? options->provider_lib_path
							    : reading->sources->provider_directory;

	if (provider_files_find(&snapshot->providers, options, directory, &reading->diagnostics))
		return -ENOMEM;
	if (!snapshot->providers.count) {
		reading->diagnostics.errors++;
		diagnostics_say(&reading->diagnostics, directory,
				"there is no provider to load; check provider_lib_path");
	}
	ARRAY_FOREACH(setting, options->settings.items, options->settings.count)
		doubt_unknown_provider(reading, setting);
	return 0;
}

static int read_everything(struct reading *reading)
{
	const struct config_sources *sources = reading->sources;
	const char *options_path = sources->options_path, *address_path = sources->address_path;
	struct config_snapshot *snapshot = reading->snapshot;

	if (options_read(&snapshot->options, NULL, "", &reading->diagnostics))
		return -ENOMEM;
	read_file(reading, options_path ? options_path : OPTIONS_FILE_PATH,
		  options_path ? FILE_REQUIRED : FILE_OPTIONAL, read_options);
	read_drop_ins(reading, options_path ? options_path : OPTIONS_FILE_PATH);
	read_file(reading, address_path ? address_path : ADDRESS_FILE_PATH,
		  address_path ? FILE_REQUIRED : FILE_OPTIONAL, read_addresses);
	if (sources->provider_directory && find_providers(reading))
		return -ENOMEM;
	return read_preload_files(reading);
}

int config_snapshot_take(struct config_snapshot *snapshot, const struct config_sources *sources)
{
	struct reading reading = {.snapshot = snapshot,
				  .sources = sources,
				  .diagnostics = {.say = keep_diagnostic, .context = &reading}};
	size_t size;
	int error;

	*snapshot = (struct config_snapshot){0};
	reading.diagnostics.is_strict = sources->purpose == CONFIG_FOR_STRICT_CHECK;
	reading.notes = open_memstream(&snapshot->notes, &size);
	if (!reading.notes)
		return -ENOMEM;
	error = read_everything(&reading);
	snapshot->errors = reading.diagnostics.errors;
	snapshot->doubts = reading.diagnostics.doubts;
	if (!snapshot->first_error)
		snapshot->first_error = strdup("");
	if (fclose(reading.notes) || !snapshot->notes || !snapshot->first_error)
		error = -ENOMEM;
	if (error)
		config_snapshot_free(snapshot);
	return error;
}

void config_snapshot_tell(const struct config_snapshot *snapshot, void (*say)(const char *text))
{
	for (const char *at = snapshot->notes, *end; (end = strchr(at, '\n')); at = end + 1) {
		char text[DIAGNOSTIC_SIZE];

		snprintf(text, sizeof(text), "%.*s", (int)(end - at), at);
		say(text);
	}
}

void config_snapshot_free(struct config_snapshot *snapshot)
{
	options_free(&snapshot->options);
	address_file_free(&snapshot->addresses);
	provider_files_free(&snapshot->providers);
	free(snapshot->notes);
	free(snapshot->first_error);
	*snapshot = (struct config_snapshot){0};
}
