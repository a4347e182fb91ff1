"""Playing a peer or the SA: UD packets on the wire between the bridges, and forged Reports."""
import collections
import ipaddress
import os
import socket
import struct

from .acm import packed

ACM_QKEY = 0x80010000
MULTICAST_QPN = 0xFFFFFF
IN_SERVICE, OUT_OF_SERVICE = 64, 65
# struct datagram of wire.h, up to the payload.
HEADER = struct.Struct("=IIIHHHHBB2x8x16s16s")

Datagram = collections.namedtuple(
    "Datagram", "payload dlid dgid slid sgid dest_qp source_qp qkey pkey sl has_grh",
    defaults=(MULTICAST_QPN, 0x99, ACM_QKEY, 0xFFFF, 0, 1))


class Wire:
    """Sees every UD packet that any host sends, and sends packets that claim any source."""

    def __init__(self, fabric):
        self._directory = os.open(f"{fabric.directory}/wire", os.O_PATH)
        self._own = self._address(f"tap-{os.getpid()}-{self._directory}")
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self._own)

    def _address(self, name):
        return f"/proc/self/fd/{self._directory}/{name}"

    def send(self, host, d):
        """Waits while the host's bridge is behind."""
        self.socket.settimeout(30)
        self.socket.sendto(
            HEADER.pack(d.dest_qp, d.source_qp, d.qkey, d.dlid, d.slid, d.pkey, len(d.payload),
                        d.sl, d.has_grh, packed(d.sgid), packed(d.dgid)) + d.payload,
            self._address(host.name))

    def receive(self, timeout=30):
        self.socket.settimeout(timeout)
        raw = self.socket.recv(4096)
        dest_qp, source_qp, qkey, dlid, slid, pkey, _, sl, has_grh, sgid, dgid = \
            HEADER.unpack_from(raw)
        return Datagram(raw[HEADER.size:], dlid, str(ipaddress.ip_address(dgid)), slid,
                        str(ipaddress.ip_address(sgid)), dest_qp, source_qp, qkey, pkey, sl,
                        has_grh)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.unlink(self._own)
        self.socket.close()
        os.close(self._directory)


def notice_report(trap, gid, issuer_lid=1):
    """The SA's Report of a generic subnet-management notice about a port."""
    header = struct.pack("!BBBBHHQH6x32x", 1, 3, 2, 6, 0, 0, int.from_bytes(os.urandom(4)), 2)
    notice = struct.pack("!IHHH6x16s", 0x83000004, trap, issuer_lid, 0, packed(gid))
    return (header + notice).ljust(256, b"\0")
