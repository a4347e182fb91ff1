#include "broker/config.h"

#include "broker/broker.h"
#include "broker/privileged.h"

#define DEFAULT_LOG_PATH "/var/log/ibacm.log"

struct config_snapshot config;
struct arguments arguments;

/* Only the daemon's start acts on these. */
static const char *const start_options[] = {"server_mode", "server_port", "lock_file",
					    "acme_plus_kernel_only"};
static char *start_values[ARRAY_SIZE(start_options)];

const char *config_log_destination(const struct options *options)
{
	if (*options->log_file)
		return options->log_file;
	return arguments.systemd ? "journal" : DEFAULT_LOG_PATH;
}

static void note_log_failure(FILE *notes, int error)
{
	if (error)
		fprintf(notes, "cannot open the log %s: %s; it stays where it was\n",
			config_log_destination(&config.options), strerror(-error));
}

static void reopen_log(FILE *notes)
{
	const char *destination = config_log_destination(&config.options);

	note_log_failure(notes, log_is_file(destination) ? log_adopt(privileged_open_file(FILE_LOG))
							 : log_open(destination));
}

static void say_notes(char *notes, void (*say)(const char *text))
{
	for (const char *line; (line = strsep(&notes, "\n")) && *line;) {
		log_warning("%s", line);
		if (say)
			say(line);
	}
}

void config_load(const char *provider_directory)
{
	const struct config_sources sources = {.options_path = arguments.options_path,
					       .address_path = arguments.address_path,
					       .provider_directory = provider_directory,
					       .purpose = CONFIG_FOR_START};
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *notes = must(open_memstream(&text, &size));

	if (config_snapshot_take(&config, &sources))
		must(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(start_options); i++)
		start_values[i] = must(strdup(options_text(&config.options, start_options[i])));
	fputs(config.notes, notes);
	note_log_failure(notes, log_open(config_log_destination(&config.options)));
	log_level = (unsigned)config.options.log_level;
	fclose(notes);
	say_notes(text, NULL);
}

int config_replace(int snapshot, void (*replaced)(const struct config_snapshot *old),
		   void (*say)(const char *text))
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *notes = must(open_memstream(&text, &size));
	struct config_snapshot spare = {0};
	int error = snapshot < 0 ? snapshot : config_snapshot_read(&spare, snapshot);

	close_fd(&snapshot);
	if (error)
		fprintf(notes, "cannot read the files: %s\n", strerror(-error));
	else
		fputs(spare.notes, notes);
	if (!error)
		error = spare.errors ? -EINVAL : privileged_swap_config();
	if (!error) {
		const struct config_snapshot old = config;

		config = spare;
		spare = old;
		for (size_t i = 0; i < ARRAY_SIZE(start_options); i++)
			if (strcmp(start_values[i],
				   options_text(&config.options, start_options[i])))
				fprintf(notes, "%s has changed; restart ibacm to apply it\n",
					start_options[i]);
	}
	reopen_log(notes);
	fclose(notes);
	say_notes(text, say);
	if (error) {
		log_warning("reload refused, so nothing has changed; try `ibacm --check`");
	} else {
		log_level = (unsigned)config.options.log_level;
		replaced(&spare);
		log_notice("configuration reloaded");
	}
	config_snapshot_free(&spare);
	return error;
}
