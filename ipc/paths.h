/* Where clients and administrators find the daemon and its files. */
#ifndef IPC_PATHS_H
#define IPC_PATHS_H

#include "build-config.h"

#define OPTIONS_FILE_PATH IBACM_CONFIG_DIR "/ibacm_opts.cfg"
#define ADDRESS_FILE_PATH IBACM_CONFIG_DIR "/ibacm_addr.cfg"

/* ib_acme uses these two. */
#define UNIX_SOCKET_PATH "/run/ibacm-unix.sock"
#define TCP_PORT_PATH "/run/ibacm-tcp.port"

/* librdmacm uses these, and prefers TCP whenever the link to the port's file exists. */
#define LIBRDMACM_SOCKET_PATH "/run/ibacm.sock"
#define TCP_PORT_LINK "/run/ibacm.port"

#endif
