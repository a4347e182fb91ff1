#include "broker/start/launch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/base/confinement.h"
#include "broker/base/monitor_link.h"
#include "broker/monitor/file_list.h"
#include "broker/reader/reader.h"
#include "broker/start/installation.h"
#include "broker/start/users.h"
#include "ipc/admin_messages.h"
#include "ipc/paths.h"

static int set_variable(const char *name, const char *value)
{
	return value ? setenv(name, value, true) : unsetenv(name);
}

static int prepare_readers(void)
{
	AUTO_FREE char *directory = getcwd(NULL, 0);
	char uid[16], gid[16];

	snprintf(uid, sizeof(uid), "%u", worker_user.uid);
	snprintf(gid, sizeof(gid), "%u", worker_user.gid);
	if (set_variable(READER_START_DIRECTORY, directory ? directory : "/") ||
	    set_variable(READER_PROVIDER_DIRECTORY, bundled_provider_directory()) ||
	    set_variable(READER_OPTIONS_FILE, arguments.options_path) ||
	    set_variable(READER_ADDRESS_FILE, arguments.address_path) ||
	    set_variable(READER_DEFAULT_LOG, config_default_log()) ||
	    set_variable(READER_UID, uid) || set_variable(READER_GID, gid))
		return -errno;
	return 0;
}

static bool has_private_files(int file_list)
{
	struct listed_file file;

	for (off_t at = offsetof(struct file_list, files);
	     pread(file_list, &file, sizeof(file), at) > 0; at += (off_t)sizeof(file))
		if (path_is_private(file.path))
			return true;
	return path_is_private(arguments.options_path ? arguments.options_path
						      : OPTIONS_FILE_PATH) ||
	       path_is_private(arguments.address_path ? arguments.address_path : ADDRESS_FILE_PATH);
}

/* Programs go by descriptor, so that an upgrade cannot pair processes of two versions. */
static int send_setup(int socket, const struct launch *launch)
{
	AUTO_CLOSE int worker = installation_open_program("ibacm-worker");
	AUTO_CLOSE int reader = installation_open_program("ibacm-reader");
	AUTO_CLOSE int files = memfd_create("ibacm-files", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	AUTO_CLOSE int options = memfd_create("ibacm_opts.cfg", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	const int fds[SETUP_FD_COUNT] = {[SETUP_FD_KERNEL_REPLIES] = launch->kernel_replies,
					 [SETUP_FD_LOCK] = launch->lock,
					 [SETUP_FD_WORKER_PROGRAM] = worker,
					 [SETUP_FD_READER_PROGRAM] = reader,
					 [SETUP_FD_FILE_LIST] = files,
					 [SETUP_FD_WORKER_OPTIONS] = options};
	struct monitor_setup setup = {.worker_uid = worker_user.uid,
				      .worker_gid = worker_user.gid,
				      .run_names = {UNIX_SOCKET_PATH, LIBRDMACM_SOCKET_PATH,
						    TCP_PORT_LINK, TCP_PORT_PATH, ADMIN_SOCKET_PATH,
						    STATUS_SOCKET_PATH}};
	int error = MIN(worker, reader);

	if (error < 0 || (error = file_list_write(&config, config_default_log(), files, options)))
		return error;
	setup.has_private_files = has_private_files(files);
	if (!launch->owns_client_sockets)
		setup.run_names[0][0] = '\0';
	return (int)MIN(message_send(socket, &setup, sizeof(setup), fds, SETUP_FD_COUNT), 0);
}

static _Noreturn void become_monitor(int program, int socket, bool keeps_output)
{
	static char *const command[] = {"ibacm-monitor", NULL};
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

	dup2(socket, STDIN_FILENO);
	for (int fd = STDOUT_FILENO; !keeps_output && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	fexecve(program, command, environ);
	dprintf(errors, "ibacm: cannot run ibacm-monitor: %s\n", strerror(errno));
	_exit(EXIT_FAILURE);
}

/* Returns the monitor's pid. */
static pid_t spawn(const struct launch *launch, int *own_end)
{
	AUTO_CLOSE int program = installation_open_program("ibacm-monitor"), other_end = -1;
	int ends[2], error;
	pid_t pid;

	if (program < 0)
		return program;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*own_end = ends[0];
	other_end = ends[1];
	if ((error = prepare_readers()) || (error = send_setup(*own_end, launch)))
		return error;
	pid = fork();
	if (!pid)
		become_monitor(program, other_end, launch->keeps_output);
	return pid < 0 ? -errno : pid;
}

int monitor_launch(const struct launch *launch)
{
	AUTO_CLOSE int socket = -1;
	const pid_t pid = spawn(launch, &socket);
	const int error = pid < 0 ? pid : monitor_adopt(pid, take_fd(&socket));

	/* The end of a monitor that did start has been logged, with its cause. */
	if (error && error != -EPIPE)
		log_error("cannot start ibacm-monitor: %s", strerror(-error));
	return error;
}
