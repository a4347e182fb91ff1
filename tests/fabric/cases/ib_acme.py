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
-P
-P col
-P all
-P 1
-P1
-P junk
-P s -s 10.0.0.2
-P s -f n -s node2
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
    script = "".join(f"{shlex.join([program, *line.split()])}; echo \"[exit $?]\"; echo @@\n"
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


def test_mistakes_fail_and_get_a_hint(fabric):
    host = fabric.start()
    for words, hint in (
            ("-d 10.0.0.3/16 -v", "not an IP address"), ("-d 10.0.0.300", "not an IP address"),
            ("-d 10.0.0.3,10.0.0.4", "not an IP address"), ("-d 10.0.2", "not an IP address"),
            ("-d 10.0.0.02", "not an IP address"), ("-f l -d 10,12", "not a LID"),
            ("-f l -s node2 -d 10", "not a LID"), ("-d [10-12]", "add -f l"),
            (f"-d {acm.node_gid(10)}", "add -f g"), ("-d no_such_name!", "add -f n"),
            ("-f n -d node2", "add -s")):
        result = host.run(OURS, *words.split(), check=False)
        expect((result.returncode, result.stderr.count(hint)), (255, 1), f"{words}: {result}")
        assert "dlid" not in result.stdout, result
    assert "dlid: 26\n" in host.run(OURS, "-f", "l", "-d", "0x1a").stdout

    for words in "-e 99", "-P 2", "-P s -f n -s absent", "-P s -f l -s 2":
        theirs, ours = (host.run(program, *words.split(), check=False) for program in (THEIRS, OURS))
        expect((ours.returncode, ours.stdout),
               (255, theirs.stdout.replace("status 0x0", "status 0xffffffff")), words)


def test_says_that_a_list_is_cut(fabric):
    host = fabric.start(addresses="".join(f"svc{n} ibsim0 1 default\n" for n in range(2000)))
    result = host.run(OURS, "-e")
    assert f"holds only {result.stdout.count(',svc')};" in result.stderr, result.stderr


def test_writes_no_name_that_is_too_long(fabric):
    host = fabric.host(2)
    for length, names in (61, 2), (63, 1), (64, 0):
        name = "h" * length
        result = host.run("unshare", "--uts", "sh", "-c", f"printf {name} >/proc/sys/kernel/hostname"
                          f" && '{OURS}' -A -V && '{BUILD}/ibacm' --check")
        expect(re.findall(r"(?m)^(h+)\S* ibsim0", result.stdout), [name] * names)
        expect(result.stderr.count("is left out"), 2 - names, result.stderr)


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
        file.write("provider_lib_path /run/rig/packaged\n")  # where the rig puts stock's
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
