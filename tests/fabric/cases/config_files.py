"""Configuration files as people save them, as stock writes them, and as large as they get."""
import os
import re

from bed import BUILD, STOCK, acm, expect, wait_until

OPTIONS, ADDRESSES, HOSTS = "/etc/rdma/my.opts", "/etc/rdma/my.addr", "/etc/rdma/my.hosts"
NOBODY = 65534


def as_from_notepad(*lines):
    return "\ufeff" + "\r\n".join(lines)


def check(host):
    return host.run(f"{BUILD}/ibacm", "--check", "-O", OPTIONS, "-A", ADDRESSES, uid=NOBODY,
                    check=False)


def test_dirty_files_work_and_their_faults_are_named(fabric):
    host = fabric.host(2)
    host.write(OPTIONS, as_from_notepad(
        "LOG_FILE = /run/rig/acm.log", "\tsa_depth 0", "timeuot 500", "timeout 2s  # not 2 ms",
        "#" + "-" * 118 + "server_mode loop", "addr_prot sa", "vendor_mode fast",
        "Addr_Preload=ACM_HOSTS", f'addr_data_file "{HOSTS}"'))
    host.write(ADDRESSES, as_from_notepad(
        "NODE2\tIBSIM0\t1\tDEFAULT", "node2 ibsim0 1 default", "wrapped ibsim0 257 default",
        f"{'n' * 47} ibsim0 1 0xFFFF#last"))
    host.write(HOSTS, as_from_notepad("broken fe80::zz", f"  Far\t{acm.node_gid(100).upper()}"))
    host.start(OPTS_FILE=OPTIONS, ADDR_FILE=ADDRESSES)

    wanted = host.saquery(100)
    for source in "node2", "n" * 47:
        expect(host.resolve(acm.by_name("far", source=source)), wanted)
    expect(host.ask(acm.by_name("far", source="wrapped")).status, acm.ESRCADDR)

    result = check(host)
    expect(result.returncode, 1, "exit status")
    messages = result.stderr.splitlines()
    expect([message.split(": ")[0] for message in messages],
           [f"{OPTIONS}:2", f"{OPTIONS}:3", f"{OPTIONS}:6", f"{ADDRESSES}:3", f"{HOSTS}:1"])
    assert "did you mean timeout?" in messages[1]
    wait_until(lambda: re.findall(r"/etc/rdma/my\.\w+:\d+: .*", host.log()) == messages,
               "the same messages in the log")


def test_slips_do_not_pass_the_strict_check(fabric):
    host = fabric.host(2)
    for file, line, status in (("addr.cfg", "node2 ibsim0 1 default", 0),
                               ("addr.cfg", "$(hostname) ibsim0 1 default", 1),
                               ("hosts.data", "node3: fe80::2:c903:0:7", 1),
                               ("hosts.data", "node3 0000:0000:0000:0000:0000:ffff:0a00:0003", 1),
                               ("opts.cfg", "provider ibacmp 0xfe80", 1)):
        host.write("/etc/rdma/ibacm_opts.cfg", "addr_preload acm_hosts\n")
        host.write("/etc/rdma/ibacm_addr.cfg", "")
        host.write("/etc/rdma/ibacm_hosts.data", "node3 fe80::2:c903:0:7\n")
        host.write(f"/etc/rdma/ibacm_{file}", line + "\n")
        expect(host.run(f"{BUILD}/ibacm", "--check", "--strict", check=False).returncode, status, line)


def test_generated_files_pass_and_work(fabric):
    host = fabric.host(2)
    for ib_acme in f"{STOCK}/usr/bin/ib_acme", f"{BUILD}/ib_acme":
        host.rig("dev", ib_acme, "-D", "/etc/rdma", "-O", "my.opts", "-A", "my.addr")
        result = check(host)
        expect((result.returncode, result.stderr), (0, ""), f"--check after {ib_acme}")

        # /var/log is the real machine's.
        options = re.sub(r"(?m)^log_file .*", "", host.run("cat", OPTIONS).stdout)
        host.write(OPTIONS, options + "log_file /run/rig/acm.log\n")
        host.start(OPTS_FILE=OPTIONS, ADDR_FILE=ADDRESSES)
        names = re.findall(r"(?m)^(\w\S*) ibsim0 1 default", host.run("cat", ADDRESSES).stdout)
        expect(len(names), 2, "names in the address file")
        for name in names:
            expect(host.resolve(acm.by_name(names[0], source=name)).dgid, host.gid)
        expect(host.resolve(acm.by_lid(100)), host.saquery(100))


def test_stocks_provider_reads_what_was_meant(fabric):
    host = fabric.start(f"provider_lib_path {STOCK}/libdir/ibacm", "Timeout = 3s", "retries=5",
                        "ADDR_TIMEOUT 2h", "#" + "-" * 118 + "retries 9", "resolve_depth auto",
                        "log_level 1")
    for line in "timeout 3000 ms", "retries 5", "address timeout 120", "resolve depth 1":
        wait_until(lambda: re.search(rf"(?m){line}$", host.log()), f"{line!r} in the log")
    expect(host.await_path(acm.by_lid(100)).dgid, acm.node_gid(100))


def write_routes(path, ports):
    """Every path has SL 3, which the SA would not give."""
    rows = "".join(f"0x{lid:04X} : 3  : 4   : 7   \n" for lid in range(1, ports + 1)).encode()
    with open(path, "wb") as file:
        for lid in range(ports, 0, -1):
            guid = acm.packed(acm.node_gid(lid))[8:].hex()
            file.write(f'Channel Adapter 0x{guid}, base LID {lid}, "node{lid}", port 1\n'
                       "# LID  : SL : MTU : RATE\n".encode() + rows + b"\n")


def test_routes_for_5000_ports_load_in_little_memory(fabric):
    host = fabric.host(2)
    path = host.file("/run/rig/routes")
    try:
        write_routes(path, 5000)
        host.start("route_preload opensm_full_v1", "route_data_file /run/rig/routes")
        expect(host.await_path(acm.by_lid(100), seconds=90).sl, 3)
        # No such ports exist, so these are kept and not served.
        for lid in 2500, 5000:
            [entry] = host.ctl_json("cache", acm.node_gid(lid))["entries"]
            expect((entry["path"]["dlid"], entry["path"]["sl"]), (lid, 3))
    finally:
        os.unlink(path)
    provider = host.provider()
    expect((provider["restarts"], provider["failures"]), (0, 0), "restarts and failures")
    status = host.run("cat", f"/proc/{provider['pid']}/status").stdout
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    print(f"the worker's peak memory: {peak_kb} kB")
    assert peak_kb < 20000, "that is nearly a byte for each of the 25 million rows"
