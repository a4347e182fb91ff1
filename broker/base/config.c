#include "broker/base/config.h"

#include "broker/base/broker.h"
#include "broker/base/monitor_link.h"
#include "ipc/options/option_table.h"

#define DEFAULT_LOG_PATH "/var/log/ibacm.log"

struct config_snapshot config;
struct arguments arguments;

static struct option_settings settings_at_start;
static const char *bundled_providers;
static bool offers_librdmacm_socket;

const char *config_default_log(void)
{
	return arguments.systemd ? "journal" : DEFAULT_LOG_PATH;
}

const char *config_log_destination(const struct options *options)
{
	return *options->log_file ? options->log_file : config_default_log();
}

const char *config_provider_directory(void)
{
	return *config.options.provider_lib_path ? config.options.provider_lib_path
						 : bundled_providers;
}

bool config_offers_librdmacm_socket(void)
{
	return offers_librdmacm_socket;
}

static bool wants_librdmacm_socket(const struct options *options)
{
	if (options->acme_plus_kernel_only)
		return false;
	return options->librdmacm_socket == SWITCH_AUTO ? options->support_ips_in_addr_cfg
							: options->librdmacm_socket;
}

const struct option_setting *config_setting_at_start(const char *name)
{
	return option_settings_find(&settings_at_start, name, "");
}

static void keep_setting(const char *name)
{
	const struct option_setting *set = option_settings_find(&config.options.settings, name, "");
	const struct option_setting unset = {name, "", options_text(&config.options, name), "", 0};

	if (option_settings_append(&settings_at_start, set ? set : &unset))
		must(NULL);
}

static void log_note(const char *text)
{
	log_warning("%s", text);
}

void config_load(const char *provider_directory)
{
	const struct config_sources sources = {.options_path = arguments.options_path,
					       .address_path = arguments.address_path,
					       .provider_directory = provider_directory,
					       .purpose = CONFIG_FOR_START};
	const char *destination;
	int error;

	bundled_providers = provider_directory;
	if (config_snapshot_take(&config, &sources))
		must(NULL);
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
		if (spec->reader == READ_AT_START)
			keep_setting(spec->name);
	offers_librdmacm_socket = wants_librdmacm_socket(&config.options);
	destination = config_log_destination(&config.options);
	error = log_open(destination);
	log_level = (unsigned)config.options.log_level;
	config_snapshot_tell(&config, log_note);
	if (error)
		log_warning("cannot open the log %s: %s; it stays where it was", destination,
			    log_open_failure(error));
}

/* The monitor takes requests in order, so it sees each later one under the same configuration. */
void config_exchange(struct config_snapshot *other)
{
	const struct config_snapshot old = config;

	monitor_ask(NULL, &(struct monitor_request){.type = MONITOR_SWAP_CONFIG}, -1);
	config = *other;
	*other = old;
}
