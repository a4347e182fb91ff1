#include "broker/start/start.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/base/service.h"
#include "broker/clients/kernel.h"
#include "broker/resolve/quota.h"
#include "broker/start/installation.h"
#include "broker/start/launch.h"
#include "broker/start/lock_file.h"
#include "broker/start/users.h"
#include "build-config.h"

/* Each endpoint pins about 1 MiB. */
#define WORKER_MEMLOCK_BYTES (256UL << 20)

/* Sets both limits to `wanted`, or as near as is allowed, and returns the result. */
static rlim_t limit_raise(__rlimit_resource_t resource, rlim_t wanted)
{
	struct rlimit limit = {wanted, wanted};

	if (setrlimit(resource, &limit) && !getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
	return limit.rlim_cur;
}

/* All that are ours, or that systemd passed, are marked to close on exec by now. */
static int close_stray_descriptors(void)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files) {
		log_error("cannot read /proc/self/fd: %s; is /proc mounted?", strerror(errno));
		return -ENOENT;
	}
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && !fcntl(fd, F_GETFD))
			close(fd);
	}
	closedir(open_files);
	return 0;
}

static int start_monitor(int lock, const struct inheritance *inheritance, bool will_detach)
{
	AUTO_CLOSE int kernel_replies = kernel_open(inheritance->netlink);

	return monitor_launch(&(struct launch){.lock = lock,
					       .kernel_replies = kernel_replies,
					       .owns_client_sockets = inheritance->listener < 0,
					       .keeps_output = !will_detach});
}

int start_as_root(const struct inheritance *inheritance, struct listening_sockets *sockets,
		  bool will_detach)
{
	AUTO_CLOSE int lock = -1;
	int error;

	config_load(bundled_provider_directory());
	if (!config.providers.count) {
		log_error("there is no provider to load; check provider_lib_path");
		return -ENOENT;
	}
	if ((error = close_stray_descriptors()) || (error = users_find()))
		return error;
	lock = lock_file_take(config.options.lock_file);
	if (lock < 0)
		return lock;
	limit_raise(RLIMIT_MEMLOCK, WORKER_MEMLOCK_BYTES);
	quota_set_descriptors(limit_raise(RLIMIT_NOFILE, QUOTA_MAX_DESCRIPTORS));
	if (arguments.systemd)
		service_connect();
	if ((error = start_monitor(lock, inheritance, will_detach)))
		return error;
	log_notice("ibacm " IBACM_VERSION " is starting");
	error = sockets_open(sockets, inheritance);
	return error ? error : give_up_root();
}
