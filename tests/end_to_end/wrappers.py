"""What switches, taps and tunnels put around an untagged Ethernet frame, and sFlow datagrams."""
import struct

MACS = bytes.fromhex('0200000000aa 0200000000bb')


def in_ipv4(protocol, payload, fragment=0):
    header = struct.pack('>BBHHHBBH2I', 0x45, 0, 20 + len(payload), 1, fragment, 64, protocol, 0, 0xC6336401,
                         0xC6336402)
    checksum = 0xFFFF - sum(struct.unpack('>10H', header)) % 0xFFFF
    return MACS + b'\x08\0' + header[:10] + struct.pack('>H', checksum) + header[12:] + payload


def in_ipv6(protocol, payload):
    addresses = b''.join(b'\xfd' + bytes(14) + bytes([host]) for host in (1, 2))
    return MACS + b'\x86\xdd' + struct.pack('>IHBB', 6 << 28, len(payload), protocol, 64) + addresses + payload


def udp(port, payload, source=40000, checksum=0):
    return 17, struct.pack('>4H', source, port, 8 + len(payload), checksum) + payload


def gre(protocol, payload, key=None, sequence=False):
    options = (b'' if key is None else struct.pack('>I', key)) + bytes(4 * sequence)
    return 47, struct.pack('>HH', (key is not None) << 13 | sequence << 12, protocol) + options + payload


def labels(count, last=100):
    return struct.pack('>I', 16 << 12 | 64) * (count - 1) + struct.pack('>I', last << 12 | 1 << 8 | 64)


def tagged(frame, tag):
    return frame[:12] + bytes.fromhex(tag) + frame[12:]


def gpe(next_protocol, payload):
    return udp(4790, bytes([0x0C, 0, 0, next_protocol, 0, 0, 42, 0]) + payload)


def gpe_ip(frame):
    return gpe(1 if frame[12] == 8 else 2, frame[14:])


def to_mac(frame, first_byte):
    return bytes([first_byte]) + frame[1:]


# Each gives an Ethernet frame.
ON_ETHERNET = {
    'arista-64': lambda f: tagged(f, 'd28b 0001 0010 00000001 00000002'),
    'arista-48': lambda f: tagged(f, 'd28b 0001 0020 0001 00000002'),
    'arista-64-utc': lambda f: tagged(f, 'd28b 0001 0110 00000001 00000002'),
    'arista-48-jericho2': lambda f: tagged(f, 'd28b 0001 0121 0001 00000002'),
    'arista-then-vlan': lambda f: tagged(f, 'd28b 0001 0010 00000001 00000002 8100 6005'),
    'vlan-then-arista': lambda f: tagged(f, '8100 6005 d28b 0001 0020 0001 00000002'),
    'vn-tag': lambda f: tagged(f, '8926 80010002'),
    'vn-tag-then-vlan': lambda f: tagged(f, '8926 80010002 8100 0005'),
    'e-tag': lambda f: tagged(f, '893f 000000010000'),
    'cisco-metadata': lambda f: tagged(f, '8909 0101 0001 000a'),
    'signed-macsec': lambda f: tagged(f, '88e5 2000 00000001 0200000000010001') + bytes(16),
    'mpls': lambda f: f[:12] + b'\x88\x47' + labels(1) + f[14:],
    'mpls-stack': lambda f: f[:12] + b'\x81\0\0\5\x88\x48' + labels(4) + f[14:],
    'pseudowire': lambda f: MACS + b'\x88\x47' + labels(2, 200) + bytes(4) + f,
    'pseudowire-bare': lambda f: MACS + b'\x88\x47' + labels(2, 300) + f,
    'pseudowire-mac-4': lambda f: MACS + b'\x88\x47' + labels(1, 300) + to_mac(f, 0x46),
    'pseudowire-mac-6': lambda f: MACS + b'\x88\x47' + labels(1, 300) + to_mac(tagged(f, '8100 0005'), 0x6C),
}

# Each gives an IP protocol and its payload.
ON_IP = {
    'spectrum': lambda f: gre(0x8949, bytes(range(22)) + f),
    'spectrum-with-sequence': lambda f: gre(0x8949, bytes(22) + f, sequence=True),
    'erspan-1': lambda f: gre(0x88BE, to_mac(f, 0x1C)),
    'erspan-2': lambda f: gre(0x88BE, b'\x10' + bytes(7) + f, sequence=True),
    'erspan-2-without-sequence': lambda f: gre(0x88BE, b'\x10' + bytes(7) + f),
    'erspan-3-ip': lambda f: gre(0x22EB, b'\x20' + bytes(9) + b'\x08\0' + f[14:], sequence=True),
    'arista-gre-tap': lambda f: gre(0xD28B, bytes.fromhex('0003 0020 0001 00000002 6558') + f),
    'arista-dzgre': lambda f: gre(0xD28B, bytes.fromhex('0009 0011') + bytes(16) + f),
    'mpls-in-gre': lambda f: gre(0x8847, labels(1) + f[14:]),
    'mpls-in-udp': lambda f: udp(6635, labels(2) + f[14:]),
    'mpls-in-ip': lambda f: (137, labels(1) + f[14:]),
    'pseudowire-in-udp': lambda f: udp(6635, labels(1, 200) + bytes(4) + f),
    'gre-in-udp': lambda f: udp(4754, gre(0x6558, f, key=0x500001)[1]),
    'tzsp': lambda f: udp(37008, bytes.fromhex('01 00 0001 01') + f),
    'tzsp-with-tags': lambda f: udp(37008, bytes.fromhex('01 00 0001 00 2804 01010101 00 2902 0100 01') + f),
    'gpe-ethernet': lambda f: gpe(3, f),
    'gpe-ip': gpe_ip,
    'gpe-mpls': lambda f: gpe(5, labels(1) + f[14:]),
    'gpe-nsh': lambda f: gpe(4, bytes.fromhex('0fc6 0103 000001ff') + bytes(16) + f),
    'gpe-shim': lambda f: gpe(0x81, bytes.fromhex('0002 0003') + bytes(8) + f),
}


def over(carry, wrap):
    return lambda frame: carry(*wrap(frame))


WRAPPERS = {
    **ON_ETHERNET,
    **{name + '-ipv4': over(in_ipv4, wrap) for name, wrap in ON_IP.items()},
    **{name + '-ipv6': over(in_ipv6, wrap) for name, wrap in ON_IP.items()},
    'nested': lambda f: in_ipv4(*ON_IP['spectrum'](
        ON_ETHERNET['pseudowire'](in_ipv6(*gpe(3, ON_ETHERNET['vn-tag'](f)))))),
}


def item(kind, body):
    return struct.pack('>2I', kind, len(body)) + body


def flow_sample(frame, kind=1, size=128, protocol=1, rate=1000):
    """Kind 1 is the usual sample, 3 the expanded one and 5 a drop notification."""
    header = frame[:size]
    record = struct.pack('>4I', protocol, len(frame) + 4, 4, len(header)) + header + bytes(-len(header) % 4)
    fields = {1: [1, 7, rate, 0, 0, 7, 8], 3: [1, 0, 7, rate, 0, 0, 0, 7, 0, 8], 5: [1, 0, 7, 0, 7, 0, 256]}[kind]
    return item(kind, struct.pack(f'>{len(fields) + 1}I', *fields, 2) + item(1001, bytes(16)) + item(1, record))


COUNTER_SAMPLE = item(2, struct.pack('>3I', 1, 7, 0))


def sflow(samples, agent=bytes([10, 0, 0, 9]), port=6343):
    start = struct.pack('>2I', 5, 1 if len(agent) == 4 else 2) + agent + struct.pack('>4I', 0, 1, 1000, len(samples))
    return udp(port, start + b''.join(samples))
