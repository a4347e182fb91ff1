"""The client protocol: building requests, reading replies, and a connection."""
import collections
import ipaddress
import socket
import struct
import time

RESOLVE, PERF, EP_QUERY, ACK = 1, 2, 3, 0x80
NAME, IP, IP6, GID, LID, PATH = 1, 2, 3, 4, 5, 0x10
SOURCE, DEST, NODELAY, QUERY_SA = 1, 2, 1 << 30, 1 << 31
OK, ENOMEM, EINVAL, ENODATA, ENOTCONN, ETIMEDOUT = 0, 1, 2, 3, 5, 6
ESRCADDR, ESRCTYPE, EDESTADDR, EDESTTYPE = 7, 8, 9, 10
TID = 0x0102030405060708
HEADER = struct.Struct("=BBB3sHQ")
ENTRY = struct.Struct("=IHH64s")
PATH_RECORD = struct.Struct("!Q16s16sHHIBBHHBBBB6x")

Path = collections.namedtuple(
    "Path", "service dgid sgid dlid slid flow_hop tclass numpath pkey qos sl mtu rate life "
    "preference")
Counters = collections.namedtuple(
    "Counters", "errors resolves no_data address_queries address_hits route_queries route_hits")


def packed(address):
    return ipaddress.ip_address(address).packed


def node_gid(number):
    return str(ipaddress.ip_address("fe80::2:c903:0:1") + 2 * number)


def node_guid(number):
    return f"0x{packed(node_gid(number))[8:].hex()}"


def node_ip(number):
    return f"10.0.{number >> 8}.{number & 255}"


def entry(flags, kind, info=b""):
    return ENTRY.pack(flags, kind, 0, info)


def name(flags, text):
    return entry(flags, NAME, text.encode())


def ip(flags, text):
    return entry(flags, IP6 if ":" in text else IP, packed(text))


def path(flags=0, dlid=0, slid=0, dgid="::", sgid="::", service=0, pkey=0, qos=0, tclass=0, sl=0):
    return entry(flags, PATH, PATH_RECORD.pack(service, packed(dgid), packed(sgid), dlid, slid, 0,
                                               tclass, 0x81, pkey, qos << 4 | sl, 0, 0, 0, 0))


def message(*entries, opcode=RESOLVE, version=1, data=b"", length=None, tid=TID, swap=None):
    """The length is in host order for a resolve and in network order otherwise."""
    body = b"".join(entries)
    if length is None:
        length = HEADER.size + len(body)
    if (opcode != RESOLVE) if swap is None else swap:
        length = socket.htons(length)
    return HEADER.pack(version, opcode, 0, data, length, tid) + body


def by_lid(lid, flags=0, **fields):
    return message(path(flags, dlid=lid, **fields))


def by_gid(gid, flags=0, **fields):
    return message(path(flags, dgid=gid, **fields))


def by_name(destination, flags=0, source="node2"):
    return message(name(SOURCE, source), name(DEST | flags, destination))


def by_ip(destination, flags=0, source=None):
    return message(*([ip(SOURCE, source)] if source else []), ip(DEST | flags, destination))


def unpack_path(record):
    service, dgid, sgid, *middle, qos_sl, mtu, rate, life, preference = PATH_RECORD.unpack(record)
    return Path(service, str(ipaddress.ip_address(dgid)), str(ipaddress.ip_address(sgid)), *middle,
                qos_sl >> 4, qos_sl & 15, mtu, rate, life, preference)


class Reply:
    def __init__(self, raw):
        self.raw, self.body = raw, raw[HEADER.size:]
        self.version, self.opcode, self.status, self.data, _, self.tid = HEADER.unpack_from(raw)

    @property
    def entries(self):
        """Each as (flags, type, reserved, 64 bytes)."""
        return list(ENTRY.iter_unpack(self.body[:len(self.body) // ENTRY.size * ENTRY.size]))

    @property
    def path(self):
        """None after an error."""
        return None if self.status else unpack_path(self.entries[0][3])

    def __repr__(self):
        resolved = self.opcode & 0x0F == RESOLVE and not self.status
        return f"<status {self.status}: {self.path if resolved else self.raw.hex()}>"


class Client:
    """One connection, to a socket's path or to an (address, port) pair."""

    def __init__(self, address, timeout=30):
        self.socket = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        self.socket.settimeout(timeout)
        end = time.monotonic() + timeout
        try:
            while True:
                try:
                    self.socket.connect(address)
                    return
                except BlockingIOError:  # the listen queue is full
                    if time.monotonic() > end:
                        raise TimeoutError("connect") from None
                    time.sleep(0.001)
        except OSError:
            self.close()
            raise

    def send(self, request):
        self.socket.sendall(request)

    def _read(self, size):
        data = b""
        while len(data) < size:
            chunk = self.socket.recv(size - len(data))
            if not chunk:
                raise ConnectionResetError("the daemon closed the connection")
            data += chunk
        return data

    def receive(self):
        head = self._read(HEADER.size)
        _, opcode, _, _, length, _ = HEADER.unpack(head)
        if opcode & 0x0F != RESOLVE:
            length = socket.ntohs(length)
        return Reply(head + self._read(length - HEADER.size))

    def ask(self, request):
        self.send(request)
        return self.receive()

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
