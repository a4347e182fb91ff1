#!/usr/bin/env python3
"""Black-box probe of an ACM daemon: one normalised line per case, for diffing.

Run it against a freshly started daemon. Each case uses its own connection and ends with "open" or
"closed": whether that connection still answers afterwards. The defaults match a rig with daemons
on node2 (probed) and node3. Some requests are malformed, so probe no daemon that is in service.
"""
import argparse
import ipaddress
import socket
import struct
import sys
import time

sys.dont_write_bytecode = True
from bed.acm import (ACK, DEST, EP_QUERY, GID, IP, IP6, LID, NAME, NODELAY, PATH,  # noqa: E402
                     PERF, QUERY_SA, RESOLVE, SOURCE, TID, Client, entry, ip, message, name,
                     node_gid, packed, path, unpack_path)

STATUS = {0: "OK", 1: "ENOMEM", 2: "EINVAL", 3: "ENODATA", 5: "ENOTCONN", 6: "ETIMEDOUT",
          7: "ESRCADDR", 8: "ESRCTYPE", 9: "EDESTADDR", 10: "EDESTTYPE"}


def text(raw):
    return raw.split(b"\0")[0].decode(errors="backslashreplace")


def show_entry(flags, kind, _, info):
    if kind == PATH:
        p = unpack_path(info)
        detail = (f"dgid={p.dgid} sgid={p.sgid} dlid={p.dlid} slid={p.slid} service={p.service:#x} "
                  f"flow_hop={p.flow_hop:#x} tclass={p.tclass} numpath={p.numpath:#x} "
                  f"pkey={p.pkey:#x} qos={p.qos} sl={p.sl} mtu={p.mtu:#x} rate={p.rate:#x} "
                  f"life={p.life:#x} pref={p.preference}")
    elif kind in (IP, IP6):
        detail = ipaddress.ip_address(info[:4 if kind == IP else 16])
    else:
        detail = text(info) if kind == NAME else info.rstrip(b"\0").hex()
    return f"[flags={flags:#x} type={kind:#x} {detail}]"


def show(reply, counters=False):
    body, operation = reply.body, reply.opcode & 0x0F
    out = [f"status={reply.status}({STATUS.get(reply.status, '?')}) version={reply.version} "
           f"opcode={reply.opcode:#04x} length={len(reply.raw)} data={reply.data.hex()} "
           f"tid={reply.tid - TID:+d}"]
    if operation == PERF and body:
        values = struct.unpack_from(f"!{len(body) // 8}Q", body)
        out.append("counters=" + (",".join(map(str, values)) if counters else f"<{len(values)}>"))
    elif operation == EP_QUERY and len(body) >= 80:
        guid, port, ports, pkey, count, provider = struct.unpack_from("!QBB2xHH64s", body)
        names = ",".join(text(body[i:i + 64]) for i in range(80, len(body), 64))
        out.append(f"guid={guid:#x} port={port}/{ports} pkey={pkey:#x} provider={text(provider)} "
                   f"addresses={count}:{names}")
    else:
        out += [show_entry(*fields) for fields in reply.entries]
    return " ".join(out)


def exchange(address, writes, replies=1, timeout=30, counters=False):
    try:
        client = Client(address, timeout)
    except OSError:
        return "cannot connect"
    seen = []
    with client:
        try:
            for index, data in enumerate(writes):
                time.sleep(0.2 if index else 0)
                client.send(data)
            for _ in range(replies):
                seen.append(show(client.receive(), counters))
        except socket.timeout:
            return " | ".join(seen + ["no answer"])
        except OSError:
            return " | ".join(seen + ["closed"])
        try:
            answered = client.ask(message(opcode=PERF)).opcode & 0x0F
            seen.append("open" if answered == PERF else "extra reply")
        except socket.timeout:
            seen.append("silent")
        except OSError:
            seen.append("closed")
    return " | ".join(seen)


def cases(a):
    """Yield (label, writes) or (label, writes, options for exchange)."""
    me, my_ip = name(SOURCE, a.name), ip(SOURCE, a.ip)
    peer, good = name(DEST, a.peer_name), message(path(dlid=a.lid))
    brief, counted = {"timeout": 2}, {"counters": True}

    yield "perf-global-at-start", [message(opcode=PERF)], counted
    yield "path-lid-cold", [good]
    yield "path-lid-cached", [good]
    yield "path-gid", [message(path(dgid=node_gid(a.lid + 1)))]
    yield "perf-global-after-three", [message(opcode=PERF)], counted
    yield "perf-index-1-after-three", [message(opcode=PERF, data=b"\0\1")], counted
    yield "path-gid-with-sgid", [message(path(SOURCE | DEST, dgid=node_gid(a.lid + 2), sgid=node_gid(a.own_lid)))]
    yield "path-lid-with-slid", [message(path(dlid=a.lid + 3, slid=a.own_lid))]
    yield "path-lid-and-gid-disagree", [message(path(dlid=a.lid + 4, dgid=node_gid(a.lid + 5)))]
    yield "path-cached-lid-and-gid-disagree", [message(path(dlid=a.lid, dgid=node_gid(a.lid + 5)))]
    yield "path-self", [message(path(dlid=a.own_lid))]
    yield "path-limited-pkey", [message(path(dlid=a.lid, pkey=0x7FFF))]
    yield "path-unknown-pkey", [message(path(dlid=a.lid, pkey=0x8123))]
    yield "path-foreign-slid", [message(path(dlid=a.lid, slid=a.lid + 1))]
    yield "path-foreign-sgid", [message(path(dlid=a.lid, sgid=node_gid(a.lid + 1)))]
    yield "path-foreign-subnet", [message(path(dgid="fec0::1"))]
    yield "path-no-destination", [message(path())]
    yield "path-unknown-lid", [message(path(dlid=0xBFF0))]
    yield "path-unknown-gid", [message(path(dgid="fe80::dead:beef"))]
    yield "path-service-qos-tclass", [message(path(dlid=a.lid + 6, service=0x1061234, qos=5, tclass=32))]
    yield "path-with-extra-entry", [message(path(dlid=a.lid), peer)]
    yield "path-with-header-data", [message(path(dlid=a.lid), data=b"\1\0\0")]
    yield "query-sa", [message(path(QUERY_SA, dlid=a.lid, slid=a.own_lid))]
    yield "query-sa-no-source", [message(path(QUERY_SA, dlid=a.lid))]
    yield "query-sa-unknown-lid", [message(path(QUERY_SA, dlid=0xBFF0, slid=a.own_lid))]
    yield "query-sa-foreign-slid", [message(path(QUERY_SA, dlid=a.lid, slid=a.lid + 1))]
    yield "query-sa-two-entries", [message(path(QUERY_SA, dlid=a.lid), path(dlid=a.lid))]
    yield "nodelay-cached", [message(path(NODELAY, dlid=a.lid))]
    yield "nodelay-cold", [message(path(NODELAY, dlid=a.lid + 7))]
    time.sleep(0.5)
    yield "nodelay-again", [message(path(NODELAY, dlid=a.lid + 7))]
    yield "name-self", [message(me, name(DEST, a.name))]
    yield "name-peer", [message(me, peer)]
    yield "name-destination-first", [message(peer, me)]
    yield "name-upper-case-source", [message(name(SOURCE, a.name.upper()), peer)]
    yield "name-upper-case-peer", [message(me, name(DEST, a.peer_name.upper()))]
    yield "name-unknown", [message(me, name(DEST, "no-such-host"))]
    yield "name-unknown-nodelay", [message(me, name(DEST | NODELAY, "x" * 64))]
    yield "name-unknown-source", [message(name(SOURCE, "no-such-host"), peer)]
    yield "name-no-source", [message(peer)]
    yield "ip-self", [message(my_ip, ip(DEST, a.ip))]
    yield "ip-peer", [message(my_ip, ip(DEST, a.peer_ip))]
    yield "ip-no-source", [message(ip(DEST, a.peer_ip))]
    yield "ip-no-source-loopback", [message(ip(DEST, "127.0.0.1"))]
    yield "ip-no-source-no-route", [message(ip(DEST, "192.0.2.1"))]
    yield "ip6-unknown-source", [message(ip(SOURCE, "2001:db8::1"), ip(DEST, "2001:db8::2"))]
    yield "name-source-ip-destination", [message(me, ip(DEST, a.peer_ip))]
    yield "one-entry-source-and-destination", [message(name(SOURCE | DEST, a.name))]
    yield "missing-destination", [message(me)]
    yield "duplicate-source", [message(me, me, peer)]
    yield "duplicate-destination", [message(me, peer, peer)]
    yield "source-type-0", [message(entry(SOURCE, 0), peer)]
    yield "source-type-unknown", [message(entry(SOURCE, 0x77), peer)]
    yield "destination-type-0", [message(me, entry(DEST, 0))]
    yield "destination-type-unknown", [message(me, entry(DEST, 0x77))]
    yield "destination-type-path", [message(me, path(DEST, dlid=a.lid))]
    yield "destination-type-lid", [message(me, entry(DEST, LID, struct.pack("!H", a.lid)))]
    yield "destination-type-gid", [message(me, entry(DEST, GID, packed(node_gid(a.lid + 1))))]
    yield "perf-index-2", [message(opcode=PERF, data=b"\0\2")]
    yield "perf-by-name", [message(me, opcode=PERF)]
    yield "perf-by-ip", [message(my_ip, opcode=PERF)]
    yield "perf-by-unknown-source", [message(name(SOURCE, "no-such-host"), opcode=PERF)]
    yield "perf-entry-without-source-flag", [message(peer, opcode=PERF)]
    yield "perf-host-order-length", [message(opcode=PERF, swap=False)], brief
    for index, port in (1, 0), (1, 1), (1, 2), (0, 0), (2, 0):
        yield f"endpoint-{index}-port-{port}", [message(opcode=EP_QUERY, data=bytes([index, port]))]
    for version in 0, 2:
        yield f"version-{version}", [message(path(dlid=a.lid), version=version)], brief
    for opcode in 0, 4, 0x0F, RESOLVE | ACK, PERF | ACK:
        yield f"opcode-{opcode:#04x}", [message(opcode=opcode)], brief
    for length in 0, 15, 87, 89, 0xFFFF:
        yield f"length-{length}-in-88-bytes", [message(path(dlid=a.lid), length=length)], brief
    yield "header-only", [message()], brief
    yield "short-header", [good[:8]], brief
    yield "truncated-entry", [message(path(dlid=a.lid)[:40])], brief
    yield "trailing-bytes", [message(path(dlid=a.lid), b"\0" * 8)], brief
    yield "two-requests-one-write", [good + message(path(dlid=a.lid), tid=TID + 1)], {**brief, "replies": 2}
    yield "split-after-header", [good[:16], good[16:]], brief
    yield "split-inside-header", [good[:4], good[4:]], brief
    yield "eight-entries-with-source", [message(me, peer, *[entry(0, 0)] * 6)]
    yield "nine-entries", [message(me, peer, *[entry(0, 0)] * 7)], brief
    yield "still-alive", [good]
    yield "eight-entries-no-source", [message(ip(DEST, a.peer_ip), *[entry(0, 0)] * 7)]
    yield "still-alive-at-end", [good]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("socket")
    parser.add_argument("--only", default="", help="run the cases whose label contains this")
    parser.add_argument("--name", default="node2")
    parser.add_argument("--ip", default="10.0.0.2")
    parser.add_argument("--own-lid", type=int, default=2)
    parser.add_argument("--peer-name", default="node3")
    parser.add_argument("--peer-ip", default="10.0.0.3")
    parser.add_argument("--lid", type=int, default=10, help="first of eight LIDs that exist")
    args = parser.parse_args()
    for label, writes, *options in cases(args):
        if args.only in label:
            print(f"{label}: {exchange(args.socket, writes, **(options[0] if options else {}))}", flush=True)


if __name__ == "__main__":
    main()
