"""Our ib_acme beside Debian's, against both daemons, and where it differs on purpose."""
import re
import shlex

from bed import BUILD, STOCK, acm, case, expect

OURS, THEIRS = f"{BUILD}/ib_acme", f"{STOCK}/usr/bin/ib_acme"
SAME = """
-f l -d 10
-f l -s 2 -d 10 -v
-f l -s 9 -d 10
-f l -d 49000 -C 2
-f l -d 0
-f l -d text
-f l -d 10 -c -C 3
-f l -d 10 -C 0
-f l -d 10,49000,12
-f l -d 1[0-2]
-f l -d [10,12-13]
-f g -d fe80::2:c903:0:15
-f g -s fe80::2:c903:0:5 -d fe80::2:c903:0:15 -v
-f g -d fe80::dead
-f g -d not-a-gid
-f g -s not-a-gid -d fe80::2:c903:0:15
-f name -s node2 -d node3 -v
-f n -s node2 -d node[2-3] -v
-f n -d node3
-f n -s absent -d node3
-f n -s node[2-3] -d node3
-f i -s 10.0.0.2 -d 10.0.0.3
-f i -d 10.0.0.3 -v
-f i -d 10.0.0.3 -C 2
-f i -d 10.0.0.[2-3]
-f i -d 192.0.2.1
-f i -d not-an-ip
-f i -s not-an-ip -d 10.0.0.3
-f i -s 10.0.0.2 -d 2001:db8::1
-d 10.0.0.3
-d localhost
-d 10
-e
-e 1
-e1
-e 2
-P
-P col
-P all
-P 1
-P1
-P 2
-P junk
-P s -s 10.0.0.2
-P s -f n -s node2
-P s -f n -s absent
-P s -f l -s 2
-f l -d 10 -e -V
-S /run/ibacm.sock -e
-S /run/absent.sock -e
-S /run/absent.sock,/run/ibacm.sock -P
-S /run/absent[1-2] -P
-S 127.0.0.1 -e
-f n -s node2 -d node[01-03] -c
"""


def expect_same(host, lines):
    """Runs each line with both programs, all in one visit to the host."""
    lines = lines.strip().splitlines()
    script = "".join(f"{shlex.join([program, *line.split()])} 2>&1; echo \"[exit $?]\"; echo @@\n"
                     for line in lines for program in (THEIRS, OURS))
    outputs = host.run("sh", "-c", script).stdout.split("@@\n")
    expect(len(outputs), 2 * len(lines) + 1)
    for line, theirs, ours in zip(lines, outputs[0::2], outputs[1::2]):
        expect(ours, theirs, line)
    return outputs


def prints_what_stock_prints(fabric, daemon):
    fabric.host(3).start()
    host = fabric.start(daemon=daemon)
    host.await_path(acm.by_name("node3"))
    outputs = expect_same(host, SAME)
    assert "SA verification: success" in outputs[3], outputs[3]
    host.start("server_mode loop", "server_port 7000", daemon=daemon)
    outputs = expect_same(host, "-S 127.0.0.1 -f l -d 10\n-S 127.0.0.1 -e\n-S 127.0.0.1 -P 1")
    assert "dlid: 10" in outputs[1], outputs[1]


def test_prints_what_stock_prints_with_our_daemon(fabric):
    prints_what_stock_prints(fabric, "")


def test_prints_what_stock_prints_with_stocks_daemon(fabric):
    prints_what_stock_prints(fabric, "stock")


@case(hosts=1000)
def test_differs_on_purpose(fabric):
    host = fabric.start(addresses="node2 ibsim0 1 default\nn1-ib ibsim0 1 default\n"
                        "10.0.0.2 ibsim0 1 default\n")

    def run(status, *words):
        result = host.run(OURS, *words, check=False)
        expect(result.returncode, status, f"{words} printed {result.stdout[-500:]}{result.stderr}")
        return result

    run(0, "-f", "u", "-d", "10.0.0.2")
    assert "Destination: n1-ib\n" in run(0, "-f", "n", "-s", "node2", "-d", "n[1]-ib").stdout
    assert "dlid: 10\n" in run(255, "-f", "l", "-d", "[9000,10]").stdout
    host.fault("sa-patch", 56 + 40, "000d", 1)
    assert "SA verification: failed dgid is" in run(
        255, "-f", "g", "-d", acm.node_gid(12), "-v").stdout

    host.ctl("flush")
    found = re.findall(r"dlid: (\d+)", run(0, "-f", "l", "-d", "[1-1000,1-1000,1-1000]").stdout)
    expect(list(map(int, found)), list(range(1, 1001)) * 3)
    resolves = host.counters().resolves
    for absurd in "n[1-99999999999]", "n[3-1]", "n[1-":
        refused = run(1, "-f", "n", "-s", "node2", "-d", absurd)
        assert "range" in refused.stderr and not refused.stdout, refused
    expect(host.counters().resolves, resolves)

    for words in (), ("-f", "x", "-d", "1"), ("-s", "node2"), ("-P", "s"), ("-v",), ("-D", "/run"):
        assert run(1, *words).stdout.startswith("Usage")
    assert run(0, "--help").stdout.startswith("Usage")
    assert run(0, "--version").stdout.startswith("ib_acme ")


def test_generates_files_that_both_daemons_accept(fabric):
    host = fabric.host(2)

    def settings(path):
        with open(host.file(path)) as file:
            return [line for line in file.read().splitlines() if line and line[0] != "#"]

    expect_same(host, "-A addr.cfg -O opts.cfg -D /run/new -V\n-A -O")
    names = ["node2 ibsim0 1 default", "node2-1 ibsim0 1 default"]
    expect(settings("/run/new/addr.cfg"), names)
    assert "route_prot sa" in settings("/etc/rdma/ibacm_opts.cfg")
    host.run(f"{BUILD}/ibacm", "--check")

    with open(host.file("/run/new/opts.cfg"), "a") as file:
        file.write(f"provider_lib_path {STOCK}/libdir/ibacm\n")
    host.start(daemon="stock", OPTS_FILE="/run/new/opts.cfg", ADDR_FILE="/run/new/addr.cfg")
    expect(host.await_path(acm.by_lid(10), 10).dlid, 10)

    # With no address file, the daemon takes the names that -A writes.
    host.stop()
    host.run("rm", "/etc/rdma/ibacm_addr.cfg")
    host.run("sh", "-c", f"'{BUILD}/ibacm' && '{OURS}' -e >/run/listed; kill $(cat /run/ibacm.pid)")
    assert settings("/run/listed")[1].endswith(",ibacmp,node2,node2-1"), settings("/run/listed")

    host.rig("adapter", "off")
    failed = host.run(OURS, "-A", "addr.cfg", "-D", "/run/new", check=False)
    expect((failed.returncode, failed.stdout),
           (255, "ibv_get_device_list - no devices present?\nreturn status 0xffffffff\n"))
    expect(settings("/run/new/addr.cfg"), names, "the file after a failure")
    expect(host.run(OURS, "-O", "/dev/full", check=False).returncode, 255)
