"""Each guard: its name, the code, that code weakened, and the test that must then fail.

The code is looked for in all of the product, whatever its white space, and must occur once. `near`
narrows that to the file that also has this text. A test is a fabric case, or unit:FOLDER, or
fuzz:FOLDER. CI runs the guards that are `short`.
"""
import collections

Guard = collections.namedtuple("Guard", "name code weakened test near short", defaults=("", False))

MONITOR, READER, WORKER = "int capabilities_limit(", '"ibacm-reader: only', "void sandbox_check_start(void) {"
LOAD_FILTER = "error = seccomp_load(filter);"

BROKER_CASE = "takeover.the_broker_itself_can_do_next_to_nothing"
FILES_CASE = "takeover.the_monitor_opens_no_other_file_or_device"
GRANTS_CASE = "takeover.the_monitor_checks_grant_umad_and_withhold_qkey_itself"
INHERITANCE_CASE = "monitor.what_the_last_broker_stored"
LINKS_CASE = "grants.what_a_user_put_under_the_prefix"
MALFORMED_CASE = "takeover.a_malformed_request_ends_the_daemon"
MONITOR_CASE = "takeover.the_monitors_filter_holds"
READER_CASE = "takeover.the_reader_changes_nothing"
SHM_CASE = "takeover.the_monitor_gives_only_the_shared_memory"
SHM_LIMITS_CASE = "grants.shared_memory_works_within"
SLOW_CASE = "monitor.a_file_that_is_slow_to_open"
STAGING_CASE = "takeover.only_what_a_reader_has_finished"
UMAD_CASE = "takeover.the_broker_never_gets_a_umad_file"

FILTERS = (
    Guard("monitor-filter", "seccomp_init(FAIL(ENOSYS))", "seccomp_init(SCMP_ACT_LOG)", MONITOR_CASE,
          MONITOR, short=True),
    Guard("monitor-filter-namespaces", "HAS_BITS(clone_flags, NEW_NAMESPACES, 0)",
          "HAS_BITS(clone_flags, CLONE_NEWNS, 0)", MONITOR_CASE),
    Guard("monitor-filter-users", "{IS(1, setup.worker_uid)}", "{{0}}", MONITOR_CASE),
    Guard("broker-filter", LOAD_FILTER, "error = 0;", BROKER_CASE, "int broker_filter_load(void) {",
          short=True),
    Guard("broker-filter-bind", '{"bind", FAIL(0),', '{"bind", ALLOW,', BROKER_CASE,
          "int broker_filter_load(void) {"),
    Guard("broker-filter-append", "{IS(1, F_GETFL)}},",
          '{IS(1, F_GETFL)}}, {"fcntl", ALLOW, {IS(1, F_SETFL)}},', BROKER_CASE,
          "int broker_filter_load(void) {"),
    Guard("reader-filter", LOAD_FILTER, "error = 0;", READER_CASE, READER, short=True),
    Guard("worker-filter", LOAD_FILTER, "error = 0;", "sandbox.files_and_devices", WORKER, short=True),
    Guard("worker-filter-umad", "const int error = grants->umad", "const int error = true",
          "sandbox.files_and_devices"),
)

LANDLOCK = (
    Guard("broker-landlock", "ruleset < 0 ? ruleset : landlock_enter(ruleset)", "0", BROKER_CASE,
          short=True),
    Guard("broker-landlock-writing", '"/proc", LANDLOCK_READ_TREE',
          '"/proc", LANDLOCK_READ_TREE | LANDLOCK_WRITE_FILE', "takeover.the_brokers_landlock"),
    Guard("reader-landlock", 'restrict_files("/")', "0", READER_CASE, short=True),
    Guard("reader-landlock-preload", "return restrict_files(NULL);", "return 0;", READER_CASE),
    Guard("worker-landlock", "return landlock_enter(ruleset);", "return 0;",
          "sandbox.files_and_devices", WORKER, short=True),
    Guard("system-landlock", '"/etc/localtime",', '"/etc",', "sandbox.files_and_devices"),
)

ROOT = (
    Guard("broker-user", "return error ? error : give_up_root();",
          "return error;",
          "monitor.only_the_monitor_is_root"),
    Guard("reader-user", "|| setresuid(uid, uid, uid))", ")", READER_CASE, READER),
    Guard("reader-seals", "seal(file_list) && seal(worker_options)", "true", READER_CASE),
    Guard("check-user", "setresuid(NOBODY, NOBODY, NOBODY)", "false", "takeover.the_check_parses",
          "int config_check("),
    Guard("worker-user", "become_worker() ? 0 : -EPERM", "0", "monitor.only_the_monitor_is_root"),
    Guard("monitor-capabilities", "*kept |= wanted & 1U << bit;", "*kept |= 1U << bit;",
          "monitor.only_the_monitor_is_root"),
    Guard("start-log-link", "O_CREAT | O_NOFOLLOW | O_CLOEXEC", "O_CREAT | O_CLOEXEC",
          "monitor.the_log_is_not_opened"),
    Guard("start-socket-owner", "|| socket.st_uid", "", INHERITANCE_CASE),
    Guard("start-first-socket", "if (*place < 0)", "", INHERITANCE_CASE),
)

REQUESTS = (
    Guard("request-size", "size != sizeof(*request) ||", "", MALFORMED_CASE),
    Guard("request-type", "request->type >= MONITOR_REQUEST_TYPES", "false", MALFORMED_CASE),
    Guard("request-descriptors", "fd_count != rules[request->type].fd_count ||", "", MALFORMED_CASE),
    Guard("request-device", "!is_device(fds[0])", "false", "takeover.the_monitor_ends_rather"),
    Guard("request-name", "!memchr(request->name, 0, sizeof(request->name))", "false",
          MALFORMED_CASE),
    Guard("request-worker", "id && child->is_worker && child->id == id",
          "id && child->pid && child->id == id", UMAD_CASE),
    Guard("replies-unread", "MSG_DONTWAIT | MSG_NOSIGNAL", "MSG_NOSIGNAL",
          "takeover.the_monitor_ends_rather", "ssize_t message_send("),
    Guard("kernel-reply-kind", "reply->kind < KERNEL_REPLY_KINDS ? reply->kind : KERNEL_REPLY_NO_PATH",
          "reply->kind", "unit:monitor"),
)

DEVICES = (
    Guard("uverbs-node", "S_ISCHR(node->st_mode) ? 0 : -ENODEV", "0", FILES_CASE),
    Guard("uverbs-worker", "call->request.worker && !call->worker", "false", UMAD_CASE),
    Guard("umad-worker", "if (!call->worker) return -EPERM;", "", UMAD_CASE),
    Guard("umad-straight", "umad_close_port(port); return give_to_worker(call, fd);",
          "umad_close_port(port); return give_to_broker(call, fd);", UMAD_CASE, short=True),
    Guard("umad-grant", "!call->worker->grants.umad", "false", GRANTS_CASE, short=True),
    Guard("umad-adapter", "!is_adapter_name(request->name) ||", "", "fuzz:monitor"),
    Guard("umad-port", "|| !request->number || request->number > UINT8_MAX", "", FILES_CASE),
    Guard("umad-rmpp", "RMPP_VERSION = 1,", "RMPP_VERSION = 0,", "fuzz:monitor", "int open_umad("),
    Guard("qkey-withheld", "|| !call->worker->may_have_qkey", "", GRANTS_CASE, short=True),
    Guard("qkey-device", "file.st_rdev != node.st_rdev", "false", GRANTS_CASE),
)

FILES = (
    Guard("file-listed", "return *file->path == '/' && memchr(file->path, 0, sizeof(file->path)) ? 0 : -EPERM;",
          "return 0;", FILES_CASE),
    Guard("file-regular", "if (!S_ISREG(file.st_mode)) return S_ISDIR", "if (false) return S_ISDIR",
          FILES_CASE),
    Guard("preload-index", "(index != FILE_HOSTS && index != FILE_ROUTES)", "false", FILES_CASE),
    Guard("preload-worker", "!call->worker || (index", "(index", FILES_CASE),
    Guard("preload-errand", "errand_start(call, preload_errand)", "preload_errand(call)", SLOW_CASE),
    Guard("log-errand", "errand_start(call, log_errand)", "log_errand(call)", SLOW_CASE),
    Guard("log-link", "O_NOFOLLOW | NEVER_WAIT", "NEVER_WAIT", "monitor.the_log_is_not_opened"),
    Guard("log-append", "O_WRONLY | O_APPEND | O_CREAT", "O_WRONLY | O_CREAT", FILES_CASE, "log_errand"),
    Guard("log-staged", "call->request.number && !is_staged_complete", "false", STAGING_CASE),
    Guard("swap-staged", "if (!is_staged_complete) return -ENOENT;", "", STAGING_CASE),
    Guard("reader-status", "is_staged_complete = !status;", "is_staged_complete = true;", STAGING_CASE),
)

CHILDREN = (
    Guard("children-limit", "if (++slot == children + MAX_CHILDREN) return -EAGAIN;",
          "if (++slot == children + MAX_CHILDREN) *--slot = (struct child){0};",
          "takeover.the_monitor_does_not_grow"),
    Guard("children-ending", "child->pid && child->id == call->request.number", "child->pid",
          "takeover.the_monitor_runs_and_signals"),
    Guard("children-orphaned", "prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) ||", "",
          "monitor.if_either_half_dies"),
    Guard("worker-one-way", "shutdown(files, SHUT_RD)", "0", UMAD_CASE),
    Guard("shm-prefix", "&& shm_name_is_under(call->request.name, call->worker->grants.shm_prefix)", "",
          SHM_CASE, short=True),
    Guard("shm-name", "*prefix && shm_name_is_valid(name) &&", "*prefix &&", SHM_CASE),
    Guard("shm-count", "if (!entry) return -EDQUOT;", "if (!entry) entry = call->worker->shm_names[0];",
          SHM_LIMITS_CASE),
    Guard("shm-mode", "call->request.shm_mode & 0044U", "call->request.shm_mode", SHM_LIMITS_CASE),
    Guard("shm-owner", "&& !old.st_uid", "", LINKS_CASE),
    Guard("shm-kind", "&& S_ISREG(old.st_mode)", "", LINKS_CASE),
    Guard("shm-links", "&& old.st_nlink == 1", "", LINKS_CASE),
    Guard("shm-writers", "!(old.st_mode & (S_IWGRP | S_IWOTH))", "true", LINKS_CASE),
    Guard("shm-successor", "shm_inherit(worker);", "", "takeover.a_worker_that_ends_late"),
)

GUARDS = *FILTERS, *LANDLOCK, *ROOT, *REQUESTS, *DEVICES, *FILES, *CHILDREN
