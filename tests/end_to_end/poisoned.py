"""Long traces with one poisonous message."""
import struct

from support import roce, write_pcap

SEND, WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE, READ, READ_FIRST, READ_MIDDLE, READ_LAST, ACK = (
    4, 6, 7, 8, 10, 12, 13, 14, 15, 17)


class Connection:
    """Host 2 asks and host 1 answers. Its PSNs wrap on the way."""

    def __init__(self, frames, qpn):
        self.frames, self.qpn, self.psn, self.msn = frames, qpn, 0xFFFF80 + qpn, 0

    def request(self, opcode, rest):
        self.frames.append(roce(2, 1, opcode, self.qpn, self.psn % 2**24 | (opcode in (WRITE, WRITE_LAST)) << 31, rest))
        self.psn += 1

    def answer(self, opcode=ACK, syndrome=0x1F, payload=b''):
        aeth = struct.pack('>I', syndrome << 24 | self.msn) if opcode != READ_MIDDLE else b''
        self.frames.append(roce(1, 2, opcode, self.qpn + 0x100, (self.psn - 1) % 2**24, aeth + payload))

    def finish(self, syndrome=0x1F):
        self.msn += syndrome < 0x60
        self.answer(syndrome=syndrome)

    def send(self, syndrome=0x1F):
        self.request(SEND, b'secret!!' * 8)
        self.finish(syndrome)

    def write(self, middles=1, short_by=0, syndrome=0x1F):
        self.request(WRITE_FIRST, reth(1024 + 1024 * middles + 64) + b'secret!!' * 128)
        for _ in range(middles):
            self.request(WRITE_MIDDLE, b'secret!!' * 128)
        self.request(WRITE_LAST, bytes(64 - short_by))
        self.finish(syndrome)

    def read(self):
        self.request(READ, reth(2112, 0x20000))
        self.msn += 1
        for opcode in READ_FIRST, READ_MIDDLE, READ_LAST:
            self.psn += opcode != READ_FIRST
            self.answer(opcode, payload=bytes(64 if opcode == READ_LAST else 1024))


def reth(length, address=0x10000):
    return struct.pack('>QII', address, 0xABC, length)


def poisoned(path, poison, ends_its_connection=False):
    """About a thousand packets on two connections. `poison` gets one of them, two thirds of the way in."""
    frames = []
    connections = [Connection(frames, 0x11), Connection(frames, 0x52)]
    for turn in range(300):
        if turn == 200:
            poison(connections.pop() if ends_its_connection else connections[-1])
        connection = connections[turn % len(connections)]
        (connection.send, connection.write, connection.read)[turn % 3]()
    return write_pcap(path, [(10**15 + 50 * at, frame) for at, frame in enumerate(frames)])


def short_write(connection):
    """The recorded responder took it, and one that checks its length does not."""
    connection.write(middles=20, short_by=8)
