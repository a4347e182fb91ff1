/* The table that drives the options reader, `ib_acme -O` and the test of the manual. */
#include "ipc/options/option_table.h"

#include <strings.h>

#include "build-config.h"

#define SECONDS " s sec secs second seconds "
#define MINUTES " m min mins minute minutes "
#define HOURS " h hr hrs hour hours "

static const struct option_unit milliseconds[] = {
	{" ms msec msecs millisecond milliseconds ", 1}, {SECONDS, 1000}, {MINUTES, 60000}, {0}};
static const struct option_unit seconds[] = {{SECONDS, 1}, {MINUTES, 60}, {HOURS, 3600}, {0}};
static const struct option_unit minutes[] = {{MINUTES, 60},
					     {SECONDS, 1},
					     {HOURS, 3600},
					     {" d day days ", 86400},
					     {" w week weeks ", 604800},
					     {0}};
static const struct option_unit bytes[] = {{" b byte bytes ", 1}, {" k kb kib ", 1024}, {0}};
static const struct option_unit gigabits[] = {{" g gb gbps gb/s gbit gbit/s ", 1}, {0}};

static const int64_t mtus[] = {256, 512, 1024, 2048, 4096, 0};
/* The rate is part of the group's address, and stock peers take any other for 10. */
static const int64_t rates[] = {2,  5,	10,  14,  20,  25,  30,	 40,  56,
				60, 80, 100, 112, 120, 168, 200, 300, 0};

#define OPTION(field, kind, default_text)                                          \
	.name = #field, .type = (kind), .offset = offsetof(struct options, field), \
	.fallback = (default_text)
#define NUMBER(field, default_text, from, to) \
	OPTION(field, OPTION_NUMBER, default_text), .least = (from), .most = (to)
#define CHOICE(field, default_text, ...) \
	OPTION(field, OPTION_CHOICE, default_text), .choices = {__VA_ARGS__}
#define SWITCH(field, default_text) \
	OPTION(field, OPTION_SWITCH, default_text), .choices = {"no", "yes"}
#define PATH(field, default_text) OPTION(field, OPTION_PATH, default_text), .valid = "a path"
/* Stock reads `auto` as 0 and stops resolving, so a file that may go back to it leaves it out. */
#define DEPTH(field)                                                                               \
	NUMBER(field, "auto", 1, 65536), .is_open_ended = true, .word = "auto", .example = "auto", \
					 .valid = "auto, or 1 to 65536"
#define LIFETIME(field, default_text)                                \
	NUMBER(field, default_text, -1, INT32_MAX),                  \
		.units = minutes, .word = "never", .word_value = -1, \
		.valid = "whole minutes, a time such as 12h or 7d, or -1 for never"

const struct option_spec option_specs[] = {
	{OPTION(log_file, OPTION_PATH, ""), .reader = READ_BY_DAEMON,
	 .example = "/var/log/ibacm.log", .valid = "a path, stdout or stderr",
	 .help = "Where the log goes. Unset, it goes to the journal under systemd, and to "
		 "/var/log/ibacm.log otherwise."},
	{NUMBER(log_level, "0", 0, 2), .reader = READ_BY_DAEMON, .is_open_ended = true,
	 .valid = "0, 1 or 2",
	 .help = "0 logs faults and little else, 1 adds changes of state, and 2 adds detail for "
		 "debugging."},
	{NUMBER(umad_debug_level, "0", 0, 2), .is_open_ended = true, .valid = "0, 1 or 2",
	 .help = "How much libibumad prints about its own work."},
	{PATH(lock_file, "/run/ibacm.pid"), .reader = READ_AT_START,
	 .help = "Holds the daemon's process id, and a lock that keeps a second daemon out."},
	{CHOICE(server_mode, "unix", "unix", "loop", "open"), .reader = READ_AT_START,
	 .help = "How clients connect: by Unix socket, by TCP on 127.0.0.1, or by TCP from "
		 "anywhere. With open, nobody is authenticated."},
	{NUMBER(server_port, "6125", 1, 65535), .reader = READ_AT_START, .valid = "1 to 65535",
	 .help = "The TCP port for server_mode loop and open."},
	{OPTION(librdmacm_socket, OPTION_SWITCH, "auto"), .choices = {"no", "yes", "auto"},
	 .reader = READ_AT_START,
	 .help = "Lets librdmacm ask the daemon directly, and not through the kernel. Programs "
		 "can then get wrong paths or hang, so auto does it only with "
		 "support_ips_in_addr_cfg."},
	{SWITCH(acme_plus_kernel_only, "no"), .reader = READ_AT_START,
	 .help = "With yes, librdmacm never finds the daemon, whatever librdmacm_socket and "
		 "server_mode say."},
	{PATH(provider_lib_path, ""), .reader = READ_BY_DAEMON, .example = IBACM_PROVIDER_DIR,
	 .help = "The directory whose *.so files are providers. Unset, it is the one that was "
		 "installed with the daemon."},
	{.name = "provider",
	 .type = OPTION_PROVIDER,
	 .example = "ibacmp default",
	 .valid = "a name or file, then default or a subnet prefix such as 0xfe80000000000000",
	 .help = "Gives a provider the ports on one subnet, or all ports that no other line "
		 "covers. May repeat."},
	{.name = "withhold_qkey",
	 .type = OPTION_WITHHOLD_QKEY,
	 .example = "NAME",
	 .valid = "the full path of a provider's file, or the NAME of libNAME.so",
	 .help = "Refuses this provider the privileged Q_Key that the peer protocol needs. May "
		 "repeat."},
	{.name = "grant_umad",
	 .type = OPTION_GRANT_UMAD,
	 .example = "/usr/lib/ibacm/libvendor.so",
	 .valid = "the full path of a provider file, as `ibacmctl status` shows it",
	 .help = "Lets this provider open the umad devices of its own ports, and so send any "
		 "management datagram, subnet management included. May repeat."},
	{.name = "grant_shared_memory",
	 .type = OPTION_GRANT_SHARED_MEMORY,
	 .example = "/usr/lib/ibacm/libvendor.so PREFIX 64M",
	 .valid = "the full path of a provider file, a name prefix, and optionally a size from 4K "
		  "to 1G",
	 .help = "Lets this provider keep shared memory objects whose names start with the prefix, "
		 "each up to the size (64M), for jobs to read. May repeat."},
	{SWITCH(support_ips_in_addr_cfg, "no"), .reader = READ_BY_DAEMON,
	 .help = "Whether IP addresses in the address file count. Those of IPoIB interfaces "
		 "always do."},
	{NUMBER(timeout, "2000", 1, 3600000), .units = milliseconds,
	 .valid = "1 to 3600000 milliseconds, or a time such as 500ms or 2s",
	 .help = "How long to wait for the SA or a peer on each try, on top of the subnet's own "
		 "timeout."},
	{NUMBER(retries, "2", 0, 255), .is_open_ended = true, .valid = "0 to 255",
	 .help = "How many more tries follow one that got no answer."},
	{NUMBER(failure_timeout, "5000", 0, 3600000), .units = milliseconds,
	 .valid = "0 to 3600000 milliseconds, or a time such as 500ms or 2s",
	 .help = "How long to remember that a destination does not exist."},
	{DEPTH(sa_depth),
	 .help = "How many requests each port may have waiting at the SA. With auto, the number "
		 "falls when the SA is busy or slow."},
	{DEPTH(resolve_depth),
	 .help = "How many requests each endpoint may have waiting for peers to answer."},
	{DEPTH(send_depth), .help = "How many answers to peers each endpoint may be sending."},
	{NUMBER(recv_depth, "1024", 1, 65536), .valid = "1 to 65536",
	 .help = "How many buffers each endpoint keeps for packets from peers."},
	{CHOICE(addr_prot, "acm", "acm"),
	 .help = "How to find the port that has a name or address: by multicast to the peers."},
	{CHOICE(route_prot, "sa", "sa", "acm"),
	 .help = "Where the path to a peer comes from: the SA, or the multicast group that both "
		 "have joined, which spares the SA but knows nothing of QoS."},
	{CHOICE(loopback_prot, "local", "local", "none"),
	 .help = "With local, an endpoint's own addresses resolve with no traffic."},
	{LIFETIME(addr_timeout, "1440"),
	 .help = "How long to remember which port has a name or address."},
	{LIFETIME(route_timeout, "-1"),
	 .help = "How long to remember a path. Changes in the fabric end it sooner."},
	{NUMBER(min_mtu, "2048", 256, 4096), .only = mtus, .units = bytes,
	 .valid = "256, 512, 1024, 2048 or 4096",
	 .help = "The MTU, in bytes, of the multicast group that carries requests. It must be the "
		 "same on every node, and one that every port can do."},
	{NUMBER(min_rate, "10", 2, 300), .only = rates, .units = gigabits, .word = "2.5",
	 .word_value = 2,
	 .valid = "2 (for 2.5), 5, 10, 14, 20, 25, 30, 40, 56, 60, 80, 100, 112, 120, 168, 200 or "
		  "300",
	 .help = "The rate, in Gb/s, of that group. It must be the same on every node, and no "
		 "more than the slowest port's."},
	{CHOICE(route_preload, "none", "none", "opensm_full_v1", "sa"),
	 .help = "Fills the path cache in advance, from route_data_file or with one query to the "
		 "SA for each endpoint."},
	{PATH(route_data_file, IBACM_CONFIG_DIR "/ibacm_route.data"),
	 .help = "OpenSM's dump of path records, for route_preload opensm_full_v1."},
	{CHOICE(addr_preload, "none", "none", "acm_hosts"),
	 .help = "Fills the address cache in advance, from addr_data_file."},
	{PATH(addr_data_file, IBACM_CONFIG_DIR "/ibacm_hosts.data"),
	 .help = "Lines of a name or IP address and its GID, for addr_preload acm_hosts."},
	{NUMBER(sa_recheck, "600", 1, 604800), .units = seconds,
	 .valid = "1 to 604800 seconds, or a time such as 10m or 1h",
	 .help = "The age at which a path is always asked of the SA again before it is used."},
	{SWITCH(sa_tables, "yes"),
	 .help = "Fetches an endpoint's paths in one table when many are asked for at once."},
	{OPTION(service_id_routing, OPTION_SERVICE_IDS, "auto"), .choices = {"no", "yes", "auto"},
	 .valid = "no, yes, auto, or a list of ports and service ids such as 988 1000-1023 "
		  "0x10-0x1f",
	 .help = "Which service ids get paths of their own from the SA. With auto, all do if the "
		 "SA has QoS on. With a list, those that it leaves out share one."},
};

_Static_assert(ARRAY_SIZE(option_specs) == OPTIONS_COUNT, "OPTIONS_COUNT counts the rows above");

const struct option_spec *option_find(const char *name)
{
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT)
		if (!strcasecmp(spec->name, name))
			return spec;
	return NULL;
}
