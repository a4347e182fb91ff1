"""grant_umad and grant_shared_memory, tried by tests/providers/vendor.c. Orders are lower case."""
import errno
import os
import re

from bed import acm, expect, wait_until
from bed.providers import WORKER_UID, install, obey, outcome

VENDOR = "/run/vendor/lib/libvendor.so"
GRANT_UMAD = f"grant_umad {VENDOR}"
GRANT_MEMORY = f"grant_shared_memory {VENDOR} table 64K"
MAX_OBJECTS = 32


def start_vendor(fabric, *lines, file=VENDOR):
    host = fabric.host(2)
    host.start(f"provider {install(host, file, 'vendor')} default", *lines, join=False)
    host.await_path(acm.by_name("nothing"))
    return host


def expect_outcomes(host, error, *orders):
    for order in orders:
        expect(outcome(host, order), error, order)


def objects(host):
    return sorted(os.listdir(host.file("/dev/shm")))


def await_problem(host, text):
    def says_so():
        status = host.ctl("status", "--check", check=False)
        return status.returncode and text in " ".join(status.stdout.split())
    wait_until(says_so, f"the status to say: {text}")


def test_both_are_off_and_the_status_names_the_option(fabric):
    host = start_vendor(fabric)
    expect(outcome(host, "datagrams"), 0, "a datagram pair, which needs no grant")
    host.ctl("status", "--check")
    expect_outcomes(host, errno.EACCES, "publish /table", "publish table_2", "node-info ibsim0")
    expect(objects(host), [])
    await_problem(host, f"`grant_shared_memory {VENDOR} table`")
    await_problem(host, f"`{GRANT_UMAD}`")
    assert GRANT_UMAD in host.log()
    expect(obey(host, "resize-input").status, acm.ENOTCONN)
    assert re.search("blocked the system call ftruncate.*grant_shared_memory",
                     host.ctl("status", check=False).stdout)


def test_shared_memory_works_within_its_prefix_size_and_count(fabric):
    host = start_vendor(fabric, GRANT_MEMORY)
    expect_outcomes(host, 0, "publish /table 65536", "read-back table", "allocate table 65536",
                    "append table 65536", "publish-mode table_own 600",
                    "publish-mode table_all 6777")
    expect(outcome(host, "read-back table_absent"), errno.ENOENT)
    expect(host.run("head", "-c", "5", "/dev/shm/table", uid=1234).stdout, "paths", "a job's view")
    files = [os.stat(host.file(f"/dev/shm/{name}")) for name in objects(host)]
    expect([(file.st_uid, file.st_mode & 0o7777) for file in files],
           [(0, 0o644), (0, 0o644), (0, 0o600)], "owners and modes")
    host.ctl("status", "--check")

    expect_outcomes(host, errno.EFBIG, "publish table 65537", "allocate table 65537",
                    "append table 65537")
    expect(os.stat(host.file("/dev/shm/table")).st_size, 65536, "size")
    await_problem(host, "more than 65536 bytes")

    for number in range(len(objects(host)), MAX_OBJECTS):
        expect(outcome(host, f"publish table_{number}"), 0)
    expect(outcome(host, "publish table_last"), errno.EDQUOT)
    expect_outcomes(host, 0, "withdraw table_own", "publish table_last")
    expect(len(objects(host)), MAX_OBJECTS, "objects")

    # The one that is named as the prefix outlasts its worker, and the next one takes it up.
    kept = os.stat(host.file("/dev/shm/table")).st_ino
    host.ctl("restart", "vendor")
    expect(objects(host), ["table"], "objects after a restart")
    expect_outcomes(host, 0, "publish table", "publish table_1")
    expect(os.stat(host.file("/dev/shm/table")).st_ino, kept, "inode")
    host.ctl("status", "--check")
    host.stop()
    wait_until(lambda: objects(host) == ["table"], "the daemon to remove the rest")


def test_shared_memory_gives_nothing_else(fabric):
    host = start_vendor(fabric, GRANT_MEMORY)
    host.run("sh", "-c", "cd /dev/shm; echo paths >other; echo paths >tabl; mkdir table_dir")
    before = objects(host)
    for name in "other", "tabl", "atable":
        expect_outcomes(host, errno.EACCES, f"publish {name}", f"read-back {name}",
                        f"withdraw {name}")
    expect_outcomes(host, errno.EINVAL, "publish table_dir/../other", "withdraw table_dir/../other")
    expect_outcomes(host, errno.EACCES, "create /dev/shm/table_direct", "node-info ibsim0")
    expect(outcome(host, "umad-agent"), errno.EPERM)
    expect(objects(host), before)
    await_problem(host, "other, which does not start with table")


def test_what_a_user_put_under_the_prefix_is_replaced_not_opened(fabric):
    host = start_vendor(fabric, GRANT_MEMORY)
    host.run("sh", "-c", "cd /dev/shm; echo precious >other; ln other table_hard; "
             "printf 'paths\\0' >table_open; chmod 666 table_open; mknod table_node c 1 5")
    host.run("sh", "-c", "cd /dev/shm; ln -s other table_link; mkfifo table_fifo; "
             "printf 'paths\\0' >table_file", uid=1234)
    for name in "table_hard", "table_open", "table_node", "table_link", "table_fifo", \
            "table_file":
        expect(outcome(host, f"read-back {name}"), errno.ENOENT, name)
        expect_outcomes(host, 0, f"publish {name}", f"read-back {name}")
        expect(os.lstat(host.file(f"/dev/shm/{name}")).st_uid, 0, f"the owner of {name}")
    expect(host.run("cat", "/dev/shm/other").stdout, "precious\n")
    host.run("mkdir", "/dev/shm/table_dir", uid=1234)
    expect(outcome(host, "publish table_dir"), errno.EISDIR)
    await_problem(host, "/dev/shm/table_dir: Is a directory")


def test_umad_works_on_its_own_ports_and_gives_nothing_else(fabric):
    early = "vendor_order node-info ibsim0"
    host = start_vendor(fabric, GRANT_UMAD, early)
    expect(outcome(host, "node-info ibsim0"), 0)
    host.ctl("restart", "vendor")
    expect(re.findall(r"while loading: errno (\d+)", host.log())[-1], "0")
    host.ctl("status", "--check")
    expect_outcomes(host, errno.EACCES, "read-write /dev/infiniband/umad0", "publish table")
    expect(outcome(host, "other-ioctl"), errno.EPERM)
    expect(host.provider("vendor")["uid"], WORKER_UID)

    steady = install(host, "/run/steady/lib/libsteady.so", "steady")
    host.start(f"provider {steady} default", f"provider {VENDOR} 0xfe80000000000001", GRANT_UMAD,
               early, join=False)
    host.await_path(acm.by_lid(5))
    host.ctl("restart", "vendor")
    expect(re.findall(r"while loading: errno (\d+)", host.log())[-1], str(errno.EACCES),
           "errno on another provider's port")


def test_a_provider_cannot_claim_anothers_grants(fabric):
    # This one has the contents, the name and the file name of the one with the grants.
    install(fabric.host(2), VENDOR, "vendor")
    host = start_vendor(fabric, GRANT_UMAD, GRANT_MEMORY, file="/run/impostor/lib/libvendor.so")
    expect_outcomes(host, errno.EACCES, "publish table", "node-info ibsim0")

    steady = install(host, "/run/steady/lib/libsteady.so", "steady")
    start_vendor(fabric, f"provider {steady} 0xfe80000000000001", f"grant_umad {steady}",
                 f"grant_shared_memory {steady} table")
    wait_until(lambda: host.provider("steady")["state"] == "running", "the other provider")
    expect_outcomes(host, errno.EACCES, "publish table", "node-info ibsim0")


def test_a_reload_gives_and_takes_away_and_the_status_shows_it(fabric):
    host = start_vendor(fabric)
    options = "/etc/rdma/ibacm_opts.cfg"
    with open(host.file(options)) as file:
        plain = file.read()
    expect_outcomes(host, errno.EACCES, "publish table_1", "node-info ibsim0")
    host.write(options, f"{plain}{GRANT_UMAD}\n{GRANT_MEMORY}\n")
    host.ctl("reload")
    wait_until(lambda: outcome(host, "publish table_1") == 0, "the grant")
    expect(outcome(host, "node-info ibsim0"), 0)
    status = host.ctl("status", "--check").stdout
    assert "granted the umad" in status and "granted the shared memory table*" in status, status
    expect(host.provider("vendor")["grants"],
           {"umad": True, "shared_memory_prefix": "table", "shared_memory_bytes": 65536})

    host.write(options, plain)
    host.ctl("reload")
    wait_until(lambda: objects(host) == [], "the worker to end")
    assert "granted" not in host.ctl("status").stdout
    expect_outcomes(host, errno.EACCES, "publish table_1", "node-info ibsim0")
