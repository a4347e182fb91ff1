/* ib_acme -A and -O: first versions of the two configuration files. */
#include <err.h>
#include <errno.h>
#include <sys/stat.h>

#include "broker/tools/ib_acme/acme.h"
#include "broker/tools/memory.h"
#include "ipc/options/options.h"

struct naming {
	FILE *out;
	bool verbose;
	char host[HOST_NAME_MAX + 1];
	unsigned port_count;
	bool has_plain_name;
};

static void name_write(const struct naming *naming, const char *suffix, const char *device,
		       unsigned port)
{
	/* A name that was cut to fit could be another host's too. */
	if (strlen(naming->host) + strlen(suffix) >= ACM_MAX_ADDRESS) {
		warnx("%s%s is left out, as a name may have only %d bytes; give %s port %u a "
		      "shorter "
		      "one if it needs a name",
		      naming->host, suffix, ACM_MAX_ADDRESS - 1, device, port);
		return;
	}
	fprintf(naming->out, "%s%s %s %u default\n", naming->host, suffix, device, port);
	if (naming->verbose)
		printf("%s%s %s %u default\n", naming->host, suffix, device, port);
}

static int device_write_names(struct naming *naming, struct ibv_device *device)
{
	const char *name = ibv_get_device_name(device);
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr about;
	int error;

	if (!context)
		return errno ? -errno : -ENODEV;
	error = -ibv_query_device(context, &about);
	for (unsigned port = 1; !error && port <= about.phys_port_cnt; port++) {
		char suffix[sizeof("-4294967295")];
		struct ibv_port_attr state;

		if (!naming->has_plain_name && !ibv_query_port(context, (uint8_t)port, &state) &&
		    state.state == IBV_PORT_ACTIVE && state.link_layer != IBV_LINK_LAYER_ETHERNET) {
			name_write(naming, "", name, port);
			naming->has_plain_name = true;
		}
		snprintf(suffix, sizeof(suffix), "-%u", ++naming->port_count);
		name_write(naming, suffix, name, port);
	}
	ibv_close_device(context);
	return error;
}

static bool addresses_write(FILE *out, const struct job *job)
{
	struct naming naming = {.out = out, .verbose = job->verbose};
	struct ibv_device **devices = ibv_get_device_list(NULL);
	bool written = devices && devices[0];

	if (!written)
		puts("ibv_get_device_list - no devices present?");
	gethostname(naming.host, sizeof(naming.host));
	naming.host[strcspn(naming.host, ".")] = '\0';
	fputs("# The names by which other hosts ask for this one's ports; see ibacm_addr.cfg(5).\n"
	      "# Each line is `name device port pkey`, with the pkey in hex or `default`.\n"
	      "# The addresses of IPoIB interfaces need no line.\n",
	      out);
	for (size_t i = 0; written && devices[i]; i++) {
		const int error = device_write_names(&naming, devices[i]);

		if (error)
			printf("Failed to query %s: %s\n", ibv_get_device_name(devices[i]),
			       strerror(-error));
		written = !error;
	}
	if (devices)
		ibv_free_device_list(devices);
	return written;
}

static bool options_write(FILE *out, UNUSED const struct job *job)
{
	return !options_write_defaults(out);
}

/* Written in place, so that a link, /dev/stdout and a file's owner and label all stay. */
static bool file_store(const char *path, const char *text, size_t size)
{
	FILE *file = fopen(path, "we");
	const bool stored = file && fwrite(text, 1, size, file) == size;

	if ((file && fclose(file)) || !stored) {
		printf("Failed to write %s: %s\n", path, strerror(errno));
		return false;
	}
	return true;
}

/* The text is made first, so that a failure to make it leaves an existing file alone. */
static bool file_generate(const struct job *job, const char *name,
			  bool (*write_text)(FILE *out, const struct job *job))
{
	AUTO_FREE char *text = NULL, *path = NULL;
	const bool is_absolute = name[0] == '/';
	size_t size = 0;
	FILE *draft = or_exit(open_memstream(&text, &size));
	bool written;

	if (asprintf(&path, "%s%s%s", is_absolute ? "" : job->directory, is_absolute ? "" : "/",
		     name) < 0)
		or_exit(NULL);
	if (job->verbose)
		printf("Generating %s\n", path);
	written = write_text(draft, job);
	if (fclose(draft))
		or_exit(NULL);
	/* If this fails for a reason that matters, so does opening the file. */
	if (written && !is_absolute)
		mkdir(job->directory, 0755);
	return written && file_store(path, text, size);
}

bool address_file_generate(const struct job *job)
{
	return file_generate(job, job->address_file, addresses_write);
}

bool options_file_generate(const struct job *job)
{
	return file_generate(job, job->options_file, options_write);
}
