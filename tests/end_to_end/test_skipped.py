"""Traffic that is not read as RDMA: other ports, other protocols on port 4791, and what a report says of them."""
import random
import struct

import pytest

from support import (LOST_WRITE, PROGRAM, RPING, fields, rdmascope, read_pcap, refusal, report, resealed, roce, run,
                     write_pcap)
from wrappers import MACS, ON_IP, gre, in_ipv4, in_ipv6, labels, udp

SEND = roce(1, 2, 4, 0x11, 7, b'ping' * 8)
ARP = MACS + b'\x08\x06' + bytes(46)


def tcp(payload):
    return in_ipv4(6, struct.pack('>2H2I2B3H', 40000, 7471, 1, 1, 0x50, 0x18, 512, 0, 0) + payload)


def on_port(frame, port):
    return resealed(frame[:36] + struct.pack('>H', port) + frame[38:])


def moved(path, capture, port):
    return write_pcap(path, [(time, on_port(frame, port)) for time, frame in read_pcap(capture)])


def beside_rping(path, frames):
    records = read_pcap(RPING)
    return write_pcap(path, records + [(records[-1][0] + 1, frame) for frame in frames])


# A frame, its kind and number, and what the text says of it.
UNREAD = [
    (on_port(SEND, 5000), 'roce-on-other-port', 5000, '--udp-port 5000'),
    (on_port(SEND, 5000)[:60], 'roce-on-other-port', 5000, '--udp-port 5000'),
    (in_ipv4(*udp(9999, bytes(8) + SEND)), 'roce-in-unknown-udp', 9999, 'unknown tunnel on UDP port 9999'),
    (tcp(b'MPA ID Req Frame\x40\1\0\0'), 'iwarp', None, 'iWARP'),
    (tcp(b'\0\x16\x41\x43' + bytes(24)), 'iwarp', None, 'iWARP'),
    (in_ipv6(50, bytes(range(64))), 'esp', None, 'ESP'),
    (in_ipv4(*udp(4500, bytes(range(64)))), 'esp', None, 'ESP'),
    (MACS + b'\x88\xe5\x2c' + bytes(80), 'macsec', None, 'MACsec'),
    (MACS + b'\x88\xb5' + SEND, 'unknown-ethertype', 0x88B5, '0x88b5'),
    (in_ipv4(*gre(0x1234, SEND)), 'unknown-gre', 0x1234, '0x1234'),
    (MACS + b'\x88\x47' + labels(1) + b'\x99' * 60, 'unknown-mpls', None, 'MPLS'),
    (MACS + b'\xd2\x8b\xca\xfe\0\1' + bytes(60), 'unknown-arista', 0xCAFE, 'Arista'),
    (in_ipv4(17, bytes(64), fragment=185), 'ip-fragment', None, 'fragment'),
    (SEND[:40], 'cut-in-headers', None, 'larger snap length'),
]


@pytest.mark.parametrize('frame, kind, number, words', UNREAD, ids=[row[1] for row in UNREAD])
def test_what_is_not_read_is_named(frame, kind, number, words, tmp_path):
    message = refusal('check', write_pcap(tmp_path / 'alone', enumerate([ARP, frame, frame])))
    assert words in message and '2 frames' in message and 'bypass' not in message

    capture = beside_rping(tmp_path / 'beside', [frame, ARP, frame])
    assert [(s['kind'], s['number'], s['count'], s['first_frame'], s['may_hold_rdma'])
            for s in report('check', capture)['skipped']] == [(kind, number, 2, 54, True), ('arp', None, 1, 55, False)]
    text = rdmascope('check', capture).stdout
    assert words in text and '1 frame of ARP' in text


def test_every_command_names_what_it_does_not_read(tmp_path):
    capture = beside_rping(tmp_path / 'esp', [in_ipv4(50, bytes(range(64)))])
    for command in (['check', '--format', 'csv', capture], ['compare', capture, RPING], ['replay', capture],
                    ['rewrite', capture, tmp_path / 'out']):
        done = rdmascope(*command)
        assert done.returncode == 0 and '1 frame of IPsec ESP' in done.stderr, command


def test_kernel_bypass_is_blamed_only_for_a_hosts_own_traffic(tmp_path):
    own = [ARP, tcp(b'GET / HTTP/1.1\r\n'), tcp(b'')]
    message = refusal('check', write_pcap(tmp_path / 'own', enumerate(own)))
    assert 'bypass the kernel' in message and '2 frames of TCP' in message
    mirrored = [in_ipv4(*ON_IP['spectrum'](frame)) for frame in own]
    message = refusal('check', write_pcap(tmp_path / 'mirrored', enumerate(mirrored)))
    assert 'bypass the kernel' not in message and 'switch mirrored' in message


def test_every_command_reads_roce_on_another_port(tmp_path):
    capture = moved(tmp_path / 'moved', LOST_WRITE, 5000)
    option = ['--udp-port', '6000,5000']
    assert report('check', capture, *option) == report('check', LOST_WRITE) == report('check', LOST_WRITE, *option)
    assert rdmascope('compare', capture, capture, *option).returncode == 0
    assert rdmascope('replay', moved(tmp_path / 'rping', RPING, 5000), *option).returncode == 0
    assert rdmascope('rewrite', capture, tmp_path / 'out', '--map-qpn', '0x11=0x77', *option).returncode == 0
    assert [c['verdict'] for c in report('check', tmp_path / 'out', *option)['connections']] == ['recovered']
    assert '--udp-port 5000' in refusal('shrink', capture, tmp_path / 'small')
    assert 'no RDMA' not in rdmascope('shrink', capture, tmp_path / 'small', *option).stderr
    assert rdmascope('check', '--hex', on_port(SEND, 5000).hex(), *option).returncode == 0
    assert '--udp-port 5000' in refusal('check', '--hex', on_port(SEND, 5000).hex())
    assert '65535' in refusal('check', capture, '--udp-port', '0')


def test_the_plugin_and_the_gui_read_roce_on_another_port(tmp_path):
    capture = moved(tmp_path / 'moved', LOST_WRITE, 5000)
    assert (fields(capture, 'rdmascope.psn', 'rdmascope.rule', options=['-o', 'rdmascope.udp_port:5000']) ==
            fields(LOST_WRITE, 'rdmascope.psn', 'rdmascope.rule'))
    export = [PROGRAM.with_name('rdmascope-gui'), capture, '--export', tmp_path / 'ladder.svg']
    assert '--udp-port 5000' in run(*export).stderr
    assert run(*export, '--udp-port', '5000').returncode == 0


@pytest.mark.parametrize('carry', [in_ipv4, in_ipv6])
def test_other_protocols_on_port_4791_are_not_malformed_roce(carry, tmp_path):
    noise = random.Random(1).randbytes
    question = b'\3www\7example\3org\0\0\1\0\1'
    datagrams = []
    for _ in range(100):
        datagrams += [
            (53, noise(2) + bytes.fromhex('8180 0001 0000 0000 0000') + question, 0),
            (33000, noise(2) + bytes.fromhex('0100 0001 0000 0000 0000') + question, 0),
            (123, b'\x24\0\6\xe8' + bytes(12) + noise(32), 0),
            (33000, b'\x23' + bytes(39) + noise(8), 0x1234),
            (443, b'\x41' + noise(40), 0),
            (33000, b'\xc3\0\0\0\1\x08' + noise(1194), 0),
            (33000, b'\x5a' + noise(42), 0x1234),
            (33000, b'\0\1\0\0\x21\x12\xa4\x42' + noise(12), 0)]
    frames = [carry(*udp(4791, payload, port, checksum)) for port, payload, checksum in datagrams]
    frames += [carry(*udp(port, payload, 4791, checksum)) for port, payload, checksum in datagrams]
    result = report('check', beside_rping(tmp_path / 'mixed', frames))
    assert result['findings'] == [] and [c['verdict'] for c in result['connections']] == ['healthy']
    assert {s['kind']: s['count'] for s in result['skipped']} == {'not-roce-on-roce-port': 800, 'udp': 800}


def swapped_words(data):
    return b''.join(data[at:at + 4][::-1] for at in range(0, len(data), 4))


@pytest.mark.parametrize('port, transport, checksum', [
    (0xC000, SEND[42:-4] + bytes(4), 0), (53, SEND[42:-4] + bytes(4), 0x1234), (0xC000, swapped_words(SEND[42:]), 1),
    (0xC000, SEND[42:47], 0), (0, bytes(32), 0), (4791, bytes(range(90, 131)), 0),
    (0xC000, b'\4\1\x80\1' + SEND[46:], 0x1234)])
def test_a_broken_roce_packet_is_still_flagged(port, transport, checksum, tmp_path):
    result = report('check', write_pcap(tmp_path / 'broken', [(0, in_ipv6(*udp(4791, transport, port, checksum)))]))
    assert result['rdma_packets'] == 1 and 'error' in [finding['severity'] for finding in result['findings']]
