/* Addresses from the address file, and the names that stand in when there is none. */
#include <fcntl.h>

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/addresses.h"

enum {
	MAX_GIVEN_NAMES = 1024
};

/* Entry 0 is the bare host name, and entry N is `host-N`. None is ever taken back. */
static struct address_line given[MAX_GIVEN_NAMES];
static size_t given_count = 1;

static void give_name(size_t index, const struct port *port)
{
	given[index].port = port->number;
	COPY_TEXT(given[index].device, port->adapter->name);
}

/* The host may be named long after the daemon starts. A name that does not fit is left empty. */
static void spell_names(void)
{
	char name[HOST_NAME_MAX + 1] = "";

	gethostname(name, sizeof(name));
	name[strcspn(name, ".")] = '\0';
	for (size_t i = 0; i < given_count; i++) {
		char text[sizeof(name) + 24];

		if (i)
			snprintf(text, sizeof(text), "%s-%zu", name, i);
		else
			snprintf(text, sizeof(text), "%s", name);
		COPY_TEXT(given[i].text, strlen(text) < sizeof(given[i].text) ? text : "");
		given[i].key = key_make(ACM_EP_INFO_NAME, given[i].text);
	}
}

static void host_name_changed(struct watch *watch UNUSED, uint32_t events UNUSED)
{
	if (!config.has_address_file)
		host_changed(HOST_ADDRESSES);
}

void names_watch(void)
{
	static struct watch watch = {.events = EPOLLPRI, .ready = host_name_changed};

	watch.fd = open("/proc/sys/kernel/hostname", O_RDONLY | O_CLOEXEC);
	if (watch.fd < 0 || loop_add(&loop, &watch))
		log_info("cannot watch the host name: %s", strerror(errno));
}

static bool has_numbered_name(const struct port *port)
{
	for (size_t i = 1; i < given_count; i++)
		if (given[i].port == port->number && !strcmp(given[i].device, port->adapter->name))
			return true;
	return false;
}

static void give_names(void)
{
	for (const struct port *port = NULL; (port = host_next_port(port));) {
		if (!given[0].port && port_is_usable(port))
			give_name(0, port);
		if (given_count < MAX_GIVEN_NAMES && !has_numbered_name(port))
			give_name(given_count++, port);
	}
	spell_names();
}

void names_follow_rename(const char *old_device, const char *new_device)
{
	for (size_t i = 0; i < given_count; i++)
		if (!strcmp(given[i].device, old_device))
			COPY_TEXT(given[i].device, new_device);
}

static struct endpoint *line_endpoint(const struct address_line *line)
{
	const struct port *port = host_find_port(line->device, line->port);

	return port ? port_find_endpoint(port, line->pkey ? line->pkey : port->default_pkey) : NULL;
}

void names_add(void)
{
	struct address_file names = config.addresses;

	if (!config.has_address_file) {
		give_names();
		names = (struct address_file){given, given_count};
	}
	ARRAY_FOREACH(line, names.lines, names.count) {
		struct endpoint *endpoint = line_endpoint(line);

		if (endpoint && *line->text)
			host_add_address(endpoint, &line->key, line->text);
	}
}

void names_explain(void (*say)(void *context, const char *text), void *context)
{
	if (!config.has_address_file && given_count > 1 && !*given[given_count - 1].text)
		say(context,
		    "the host name is too long to give each port a name of at most 63 bytes; "
		    "name the ports in ibacm_addr.cfg");
	ARRAY_FOREACH(line, config.addresses.lines, config.addresses.count) {
		const struct port *port = host_find_port(line->device, line->port);
		char text[IPC_TEXT_SIZE];

		if (line_endpoint(line))
			continue;
		snprintf(text, sizeof(text), "address %s is not served: %s port %d %s", line->text,
			 line->device, line->port,
			 !port			? "does not exist"
			 : port_is_usable(port) ? "is not in that partition"
						: "is not an active InfiniBand port");
		say(context, text);
	}
}
