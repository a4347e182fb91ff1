"""A reload is all or nothing, returns when its result is in service, and keeps the cache."""
import contextlib
import os
import signal
import threading
import time

from bed import BUILD, STOCK, acm, case, expect, providers, wait_until
from bed.fabric import read_file

DROP_INS, ADDRESSES, HOSTS = "/etc/rdma/ibacm_opts.cfg.d", "/etc/rdma/ibacm_addr.cfg", "/run/hosts"
DROP_IN = f"{DROP_INS}/50-test.cfg"
PRELOAD = "addr_preload acm_hosts", f"addr_data_file {HOSTS}", "timeout 200", "retries 0"


def write_hosts(host, node, count=1):
    gid = acm.node_gid(node)
    host.write(HOSTS, "".join(f"cn{n} {gid}\n" for n in range(count)))


def start(fabric, *lines, count=1, **settings):
    """With a hosts file, and with LID 60 in the cache."""
    host = fabric.host(2)
    write_hosts(host, 50, count)
    host.start(*PRELOAD, *lines, **settings).await_path(acm.by_name("cn0"), seconds=90)
    wait_until(lambda: host.ctl("health", check=False).returncode == 0, "health")
    host.resolve(acm.by_lid(60))
    return host


def reload(host):
    """Returns whether it worked, and all that it said."""
    result = host.ctl("reload", check=False)
    assert result.returncode in (0, 1), result
    return not result.returncode, result.stdout + result.stderr


def is_untouched(host, workers):
    expect(host.workers(), workers, "workers")
    assert acm.node_gid(60) in host.ctl("cache", "60").stdout, "the cache is lost"
    return True


def test_one_bad_file_refuses_them_all(fabric):
    host = start(fabric)
    workers, addresses = host.workers(), read_file(host.file(ADDRESSES))

    def fifo(path):
        os.unlink(host.file(path))
        os.mkfifo(host.file(path))

    for spoil, cause in (
            (lambda: host.write(DROP_IN, "retries many\n"), "50-test.cfg:1: retries cannot be"),
            (lambda: host.write(HOSTS, "cn0 fe80::1\r\n".encode("utf-16")), "UTF-16"),
            (lambda: fifo(HOSTS), "hosts: cannot be read: it is not a regular file"),
            (lambda: fifo(ADDRESSES), "addr.cfg: cannot be read: it is not a regular file"),
            (lambda: host.write(DROP_IN, f"route_preload opensm_full_v1\nroute_data_file {HOSTS}"),
             "neither a row nor a heading"),
            (lambda: host.write(DROP_IN, "provider ibacpm default\n"), "no provider ibacpm"),
            (lambda: host.write(DROP_IN, "provider ibacpm fe80::\n"), "no provider ibacpm"),
            (lambda: host.write(DROP_IN, "provider /run/no.so default\n"), "no provider /run/no.so"),
            (lambda: host.write(DROP_IN, "log_file /run/absent/log\n"), "cannot open the log")):
        for path in HOSTS, ADDRESSES:
            os.unlink(host.file(path))
        write_hosts(host, 51)
        host.write(ADDRESSES, addresses + "new ibsim0 1 default\n")
        host.write(f"{DROP_INS}/10-good.cfg", "timeout 300\n")
        host.write(DROP_IN, "")
        spoil()
        worked, said = reload(host)
        assert not worked and cause in said and "nothing has changed" in said, said
        assert is_untouched(host, workers)
        expect(host.resolve(acm.by_name("cn0")).dlid, 50, cause)
        expect(host.ask(acm.by_name("cn0", source="new")).status, acm.ESRCADDR, cause)
        assert cause in host.ctl("health", check=False).stdout

    host.write(DROP_IN, "")
    worked, said = reload(host)
    assert worked and "restarts with an empty cache, as timeout has changed" in said, said
    expect(host.resolve(acm.by_name("cn0", source="new")).dlid, 51)
    host.ctl("health")


def test_the_cache_is_kept_unless_it_says_otherwise(fabric):
    host = start(fabric)
    workers = host.workers()
    for text in "", "log_level 1\n", "recv_depth 1024\nprovider ibacmp default\n":
        host.write(DROP_IN, text)
        expect(reload(host), (True, "Reloaded.\n"), text)
        assert is_untouched(host, workers)

    write_hosts(host, 51)
    host.write(ADDRESSES, "node2 ibsim0 1 default\nnew ibsim0 1 default\n")
    expect(reload(host), (True, "Reloaded.\n"))
    expect(host.resolve(acm.by_name("cn0", source="new")).dlid, 51)
    assert is_untouched(host, workers)

    for text, name in ("vendor_mode x\n", "vendor_mode"), ("", "vendor_mode"), \
                      ("withhold_qkey ibacmp\n", "withhold_qkey"):
        host.write(DROP_IN, text)
        worked, said = reload(host)
        assert worked and f"ibacmp restarts with an empty cache, as {name} has" in said, said
        assert host.workers() != workers
        workers = host.workers()


def test_a_provider_that_cannot_read_files_again_is_restarted(fabric):
    host = start(fabric, f"provider_lib_path {STOCK}/libdir/ibacm")
    workers = host.workers()
    expect((reload(host), host.workers()), ((True, "Reloaded.\n"), workers))
    write_hosts(host, 51)
    worked, said = reload(host)
    assert worked and "as a preload file has changed" in said, said
    expect(host.await_path(acm.by_name("cn0")).dlid, 51)


def test_it_returns_when_peers_can_be_asked(fabric):
    fabric.host(3).start()
    host = fabric.start()
    host.await_path(acm.by_name("node3"))
    for retries in 3, 4, 5:
        host.write(DROP_IN, f"retries {retries}\n")
        host.ctl("reload")
        expect(host.resolve(acm.by_name("node3")).dlid, 3)
        host.ctl("status", "--check")


def test_a_provider_that_fails_to_start_is_taken_back(fabric):
    host = start(fabric)
    providers.install(host, "/run/new/libibacmp.so", "unloadable")
    host.write(DROP_IN, "provider_lib_path /run/new\n")
    worked, said = reload(host)
    assert not worked and "provider ibacmp failed" in said and "previous configuration" in said, said
    expect(host.resolve(acm.by_name("cn0")).dlid, 50)
    expect(host.provider()["file"], providers.built("ibacmp"))


def freeze_a_reader(host, known):
    """A stopped reader is how a very large file looks to the broker. With none, starts a reload."""
    for pid in set(host.processes()) - known:
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            os.kill(pid, signal.SIGSTOP)
            while (state := read_file(f"/proc/{pid}/stat").rpartition(") ")[2][0]) not in "TZ":
                time.sleep(0.001)
            if state == "T":
                return True
    os.kill(host.pid, signal.SIGHUP)
    return False


def test_cached_answers_go_on_while_the_files_are_read(fabric):
    host, results = start(fabric, count=100000), []
    known = set(host.processes())
    wait_until(lambda: freeze_a_reader(host, known), "a reader to be caught")
    expect((host.resolve(acm.by_name("cn1")).dlid, host.resolve(acm.by_lid(61)).dlid), (50, 61))

    # The next reload does not wait for that reader.
    write_hosts(host, 51, 100000)
    asking = threading.Thread(target=lambda: results.append(reload(host)))
    asking.start()
    with host.connect() as client:
        while asking.is_alive():
            expect(client.ask(acm.by_lid(60)).status, acm.OK)
            asking.join(0.01)
    expect(results, [(True, "Reloaded.\n")])
    expect(host.resolve(acm.by_name("cn99999")).dlid, 51)
    expect(host.provider()["restarts"], 0)


def test_reloads_may_overlap(fabric):
    host, results = start(fabric), []
    threads = [threading.Thread(target=lambda: results.append(reload(host)[0])) for _ in range(6)]
    for retries, thread in enumerate(threads, 1):
        host.write(f"{DROP_INS}/.new", f"retries {retries}\n")
        os.rename(host.file(f"{DROP_INS}/.new"), host.file(DROP_IN))
        thread.start()
        os.kill(host.pid, signal.SIGHUP)
    for thread in threads:
        thread.join()
    expect(results, [True] * 6)
    expect(settings(host)["retries"]["value"], "6")


def test_a_restart_ends_when_its_provider_is_removed(fabric):
    host, results = fabric.start(), []
    providers.install(host, "/run/new/libibacmp.so", "ibacmp")
    host.write(DROP_IN, "provider_lib_path /run/new\n")
    os.kill(host.workers()[0], signal.SIGSTOP)  # only widens the window
    restart = threading.Thread(target=lambda: results.append(
        host.ctl("-t", "30", "restart", "ibacmp", check=False)))
    restart.start()
    wait_until(lambda: "restarted by the administrator" in host.log(), "the restart", pause=0.005)
    host.ctl("reload")
    restart.join()
    assert results[0].returncode in (0, 1), results[0].stderr
    expect((host.resolve(acm.by_lid(5)).dlid, host.provider()["file"]), (5, "/run/new/libibacmp.so"))


def test_a_duplicate_takes_over(fabric):
    host = fabric.host(2)

    def running():
        return [p["file"] for p in host.ctl_json("status")["providers"] if p["state"] == "running"]

    for name in "libibacmp.so", "libnew.so", "libother.so":
        providers.install(host, f"/run/providers/{name}", "ibacmp")
    host.start("provider_lib_path /run/providers")
    host.write(DROP_IN, "provider libnew.so default\n")
    host.ctl("reload")
    expect((running(), host.resolve(acm.by_lid(5)).dlid), (["/run/providers/libnew.so"], 5))

    for path in DROP_IN, "/run/providers/libnew.so", "/run/providers/libibacmp.so":
        os.unlink(host.file(path))
    host.ctl("reload")
    expect((running(), host.resolve(acm.by_lid(6)).dlid), (["/run/providers/libother.so"], 6))


def test_provider_files_and_names_that_match_nothing_are_reported(fabric):
    host = fabric.host(2)
    providers.install(host, "/run/providers/libibacmp.so.1.0.0", "ibacmp")
    providers.install(host, "/run/providers/libsteady.so.org", "steady")
    host.start("provider_lib_path /run/providers", "withhold_qkey libibacmp")
    expect([p["name"] for p in host.ctl_json("status")["providers"]], ["ibacmp"])
    assert "libsteady.so.org: not loaded" in host.log()
    for told in host.log(), host.ctl("status").stdout, reload(host)[1]:
        assert "withhold_qkey libibacmp matches no provider" in told, told
    result = host.run(f"{BUILD}/ibacm", "--check", "--strict", check=False)
    assert result.returncode == 1 and 'unknown provider "libibacmp"' in result.stderr, result
    host.run(f"{BUILD}/ibacm", "--check")


def settings(host):
    return {option["name"]: option for option in host.ctl_json("config")["options"]}


def test_config_shows_what_is_in_force_and_why(fabric):
    host = fabric.host(2)
    host.write(DROP_IN, "\ntimeout 3s\nvendor_mode \"a b\"\n")
    host.start("timeout 1s", "retries 4")
    host.write(DROP_IN, read_file(host.file(DROP_IN)) + "server_mode loop\n")
    assert "server_mode has changed; restart ibacm" in reload(host)[1]
    host.write(DROP_IN, "timeout soon\n")
    assert not reload(host)[0]
    host.ctl("log-level", "2")

    found = settings(host)
    expect(found["timeout"], {"name": "timeout", "value": "3000", "source": "file", "file": DROP_IN,
                              "line": 2, "known": True, "after_restart": None})
    for name, field, wanted in (
            ("retries", "file", "/etc/rdma/ibacm_opts.cfg"), ("min_mtu", "source", "default"),
            ("vendor_mode", "known", False), ("provider", "value", "ibacmp default"),
            ("server_mode", "value", "unix"), ("server_mode", "after_restart", "loop"),
            ("log_level", "value", "2"), ("log_level", "source", "command"),
            ("provider_lib_path", "value", f"{BUILD}/prov")):
        expect(found[name][field], wanted, f"{name}'s {field}")
    assert f"timeout 3000 {DROP_IN}:2" in " ".join(host.ctl("config").stdout.split())
    expect(host.ctl("config", uid=65534, check=False).returncode, 4)


@case(partitions="\n".join(f"P{n}={n:#x} : ALL=full ;" for n in range(1, 16)))
def test_the_hosts_file_is_stored_once_for_all_partitions(fabric):
    names = "node2 ibsim0 1 default\n" + "".join(f"p{n} ibsim0 1 {n:x}\n" for n in range(1, 16))
    few = start(fabric, addresses=names).memory_kb()
    host = start(fabric, count=100000, addresses=names)
    expect(host.await_path(acm.by_name("cn99999", source="p15")).dlid, 50)
    assert host.memory_kb() - few < 100000 * 300 // 1024, f"{few} kB, then {host.memory_kb()} kB"


def test_hosts_that_do_not_fit_in_memory_are_reported(fabric):
    host = fabric.host(2)
    wrapper = f"{fabric.directory}/limited"
    with open(wrapper, "w") as file:
        file.write(f'#!/bin/bash\nulimit -d 20000\nexec "{BUILD}/ibacm" "$@"\n')
    os.chmod(wrapper, 0o755)
    write_hosts(host, 50, 262144)
    host.start(*PRELOAD, daemon=wrapper, join=False).await_path(acm.by_lid(1), seconds=90)
    wait_until(lambda: "memory" in host.log(), "the log to say so")
    worked, said = reload(host)
    assert not worked and "hosts: cannot be read: Cannot allocate memory" in said, said
