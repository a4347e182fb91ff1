#include "broker/config.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <infiniband/umad.h>

#include "broker/broker.h"
#include "broker/pinned_path.h"
#include "ipc/paths.h"

#define DEFAULT_LOG_PATH "/var/log/ibacm.log"

struct config config;
struct arguments arguments;

/* Only the daemon's start acts on these. */
static const char *const start_options[] = {"server_mode", "server_port", "lock_file",
					    "acme_plus_kernel_only"};
static char *start_values[ARRAY_SIZE(start_options)];

/* The log's place is itself an option, so complaints are kept until it is open. */
static void keep_complaint(void *notes, const char *text)
{
	fprintf(notes, "%s\n", text);
}

/* Leaves `*file` NULL if it is missing, which only a file named on the command line must not be. */
static int open_file(const char *given, const char *path, FILE **file)
{
	const int fd = path_open(path, O_RDONLY);

	path_pin(path);
	*file = fd < 0 ? NULL : must(fdopen(fd, "r"));
	return fd >= 0 || (fd == -ENOENT && !given) ? 0 : fd;
}

static int close_file(FILE *file, const char *path, int error, struct complaints *complaints)
{
	if (file)
		fclose(file);
	if (error) {
		fprintf(complaints->context, "%s: cannot read it: %s\n", path, strerror(-error));
		complaints->errors++;
	}
	return error;
}

/* A file that cannot be read counts as an error, and as absent. */
static void read_files(struct config *into, struct complaints *complaints)
{
	const char *path = arguments.options_path ? arguments.options_path : OPTIONS_FILE_PATH;
	FILE *file;
	int error = open_file(arguments.options_path, path, &file);

	if (!error)
		error = options_read(&into->options, file, path, complaints);
	if (close_file(file, path, error, complaints) &&
	    options_read(&into->options, NULL, path, complaints))
		must(NULL);

	path = arguments.address_path ? arguments.address_path : ADDRESS_FILE_PATH;
	error = open_file(arguments.address_path, path, &file);
	if (file)
		error = address_file_read(&into->addresses, file, path,
					  into->options.support_ips_in_addr_cfg, complaints);
	into->has_address_file = file && !error;
	close_file(file, path, error, complaints);
}

static void open_log(FILE *notes)
{
	const char *destination = config.options.log_file;
	int error;

	if (!*destination)
		destination = arguments.systemd ? "journal" : DEFAULT_LOG_PATH;
	path_pin(destination);
	error = log_open(destination);
	if (error)
		fprintf(notes, "cannot open the log %s: %s; it stays where it was\n", destination,
			strerror(-error));
}

static void apply_options(void)
{
	log_level = (unsigned)config.options.log_level;
	umad_debug((int)config.options.umad_debug_level);
	if (config.options.addr_preload)
		path_pin(config.options.addr_data_file);
	if (config.options.route_preload)
		path_pin(config.options.route_data_file);
}

static void say_notes(char *notes, void (*say)(void *context, const char *text), void *context)
{
	for (const char *line; (line = strsep(&notes, "\n")) && *line;) {
		log_warning("%s", line);
		if (say)
			say(context, line);
	}
}

void config_load(void)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *notes = must(open_memstream(&text, &size));
	struct complaints complaints = {.say = keep_complaint, .context = notes};

	read_files(&config, &complaints);
	for (size_t i = 0; i < ARRAY_SIZE(start_options); i++)
		start_values[i] = must(strdup(options_text(&config.options, start_options[i])));
	open_log(notes);
	apply_options();
	fclose(notes);
	say_notes(text, NULL, NULL);
}

int config_replace(const struct config_hooks *hooks, void (*say)(void *context, const char *text),
		   void *context)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *notes = must(open_memstream(&text, &size));
	struct complaints complaints = {.say = keep_complaint, .context = notes};
	struct config spare = {0};

	read_files(&spare, &complaints);
	if (!hooks->has_providers(&spare.options)) {
		keep_complaint(notes,
			       "there would be no provider to load; check provider_lib_path");
		complaints.errors++;
	}
	if (!complaints.errors) {
		const struct config old = config;

		config = spare;
		spare = old;
		for (size_t i = 0; i < ARRAY_SIZE(start_options); i++)
			if (strcmp(start_values[i],
				   options_text(&config.options, start_options[i])))
				fprintf(notes, "%s has changed; restart ibacm to apply it\n",
					start_options[i]);
	}
	open_log(notes);
	fclose(notes);
	say_notes(text, say, context);
	if (complaints.errors) {
		log_warning("reload refused, so nothing has changed; try `ibacm --check`");
	} else {
		apply_options();
		hooks->replaced(&spare);
		log_notice("configuration reloaded");
	}
	options_free(&spare.options);
	address_file_free(&spare.addresses);
	return complaints.errors ? -EINVAL : 0;
}

int config_open_for_worker(void)
{
	const size_t length = strlen(config.options.clean_text);
	AUTO_CLOSE int fd = memfd_create("ibacm_opts.cfg", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || pwrite(fd, config.options.clean_text, length, 0) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL))
		return -errno;
	return take_fd(&fd);
}
