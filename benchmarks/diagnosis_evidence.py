"""What a capture shows, as tshark's own dissectors read it. Nothing here asks rdmascope."""
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from diagnosis_programs import Host

READ_FIRST, READ_LAST, ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, UD_SEND = 13, 15, 17, 18, 100
LAST_PACKETS = (2, 8, READ_LAST)  # of a SEND, a WRITE and a READ response
RNR_NAK, NAK = 1, 3  # the top bits of a syndrome
ETHERNET_HEADER = 14
TRIES_OF_A_STALL = 3

FIELDS = ('eth.src', 'eth.dst', 'frame.len', 'vlan.id', 'icmp.type', 'icmpv6.type', 'ip.dsfield.ecn', 'ipv6.tclass.ecn',
          'infiniband.bth.opcode', 'infiniband.bth.destqp', 'infiniband.bth.psn', 'infiniband.aeth.syndrome',
          'infiniband.mad.transactionid', 'infiniband.mad.attributeid')


@dataclass(frozen=True)
class Packet:
    sender: Host
    destination_mac: str
    ip_length: int
    is_tagged: bool
    is_marked: bool
    opcode: int
    qpn: int
    psn: int
    syndrome_kind: int
    mad: str  # its transaction and attribute, or empty

    @property
    def identity(self) -> object:
        """Equal for a packet and its retransmissions."""
        return (self.sender, self.mad) if self.mad else (self.sender, self.qpn, self.psn, self.opcode)

    @property
    def is_response(self) -> bool:
        return READ_FIRST <= self.opcode <= ATOMIC_ACKNOWLEDGE


def stalled(packets: Iterable[Packet]) -> list[Packet]:
    """The packets from their third try on."""
    tries: Counter[object] = Counter()
    found = []
    for packet in packets:
        tries[packet.identity] += 1
        if tries[packet.identity] >= TRIES_OF_A_STALL:
            found.append(packet)
    return found


class Capture:
    """The RDMA packets that one host sent and received."""

    def __init__(self, path: Path, host: Host) -> None:
        self.host = host
        self.packets: list[Packet] = []
        self.has_icmp_error = False
        command = ['tshark', '-n', '-r', str(path), '-Y', 'udp.dstport == 4791', '-T', 'fields', '-E', 'occurrence=f']
        done = subprocess.run([*command, *(f'-e{name}' for name in FIELDS)], capture_output=True, text=True, check=True)
        for line in done.stdout.splitlines():
            (source, destination, length, vlan, icmp, icmpv6, ecn, ecnv6, opcode, qpn, psn, syndrome, transaction,
             attribute) = line.split('\t')
            if icmp or icmpv6:
                self.has_icmp_error = True
                continue
            self.packets.append(Packet(
                Host.SERVER if source == Host.SERVER.mac else Host.CLIENT, destination, int(length) - ETHERNET_HEADER,
                bool(vlan), int(ecn or ecnv6, 0) == 3, int(opcode, 0), int(qpn, 0), int(psn, 0),
                int(syndrome or '0', 0) >> 5, transaction + attribute))

    def sent(self) -> list[Packet]:
        return [it for it in self.packets if it.sender == self.host]

    def received(self) -> list[Packet]:
        return [it for it in self.packets if it.sender != self.host]

    def has_nak(self, kind: int) -> bool:
        return any(it.syndrome_kind == kind for it in self.packets)

    def has_recovery(self) -> bool:
        """A NAK, a repeated packet, a PSN that goes back, or a READ that is started again."""
        latest: dict[object, int] = {}
        for packet in self.packets:
            flow = (packet.sender, packet.qpn, packet.is_response)
            if packet.opcode != UD_SEND and (latest.get(flow, packet.psn - 1) - packet.psn) % (1 << 24) < 1 << 23:
                return True
            latest[flow] = packet.psn
        mads = [it.identity for it in self.packets if it.mad]
        opcodes = Counter(it.opcode for it in self.packets)
        return self.has_nak(NAK) or len(set(mads)) < len(mads) or opcodes[READ_FIRST] > opcodes[READ_LAST]

    def answers_in_vain(self) -> bool:
        """The peer keeps retransmitting, although this host keeps answering."""
        return bool(stalled(self.received())) and bool(stalled(it for it in self.sent() if it.is_response or it.mad))

    def loses_only_long_packets(self, mtu: int) -> bool:
        """Long packets stall and shorter ones are answered, or only the short ends of the peer's messages arrive."""
        is_answered = any(it.opcode == ACKNOWLEDGE or it.mad for it in self.received())
        return (is_answered and any(it.ip_length > mtu for it in stalled(self.sent()))) or (
            any(it.opcode in LAST_PACKETS for it in stalled(self.received())))

    def stalls_beside_a_live_qp(self, dead: Host) -> bool:
        """Requests to that host stall, and afterwards it still answers another QP."""
        stalls = stalled(it for it in self.packets if it.sender != dead and not it.is_response)
        return bool(stalls) and any(it.sender == dead and it.is_response
                                    for it in self.packets[self.packets.index(stalls[0]):])
