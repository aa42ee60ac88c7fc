"""The shapes that captures come in, files that are not captures, and pasted hex."""
import gzip
import struct

import pytest

from support import (BIT_FLIP, CAPTURES, ERF, INFINIBAND, RPING, SHARED, in_vxlan, needs_shared, rdmascope, read_pcap,
                     refusal, report, tool, write_pcap)

# A native InfiniBand WRITE Only, from its LRH through its VCRC.
NATIVE = bytes.fromhex('7012375c000e17d2 0a2024870087b1b3000dec2a 01710a1c015d400238f27a050000000e'
                       'bb884d85fd5cfba4728bc0690ed40000 9625b75a 45fa')
SEND = read_pcap(CAPTURES / 'probes/send-valid.pcap')[0][1]


def essence(result, without=()):
    """What must not depend on the shape."""
    findings = sorted((f['rule'], f['psn'] or 0) for f in result['findings']
                      if f['severity'] != 'note' and f['rule'] not in without)
    return findings, [(c['service'], c['ends'], c['verdict']) for c in result['connections']]


def test_other_shapes_give_the_same_result(tmp_path):
    records = read_pcap(BIT_FLIP)
    write_pcap(tmp_path / 'vlan', [(time, f[:12] + b'\x81\0\0\5' + f[12:]) for time, f in records])
    write_pcap(tmp_path / 'vxlan', [(time, in_vxlan(frame)) for time, frame in records])
    write_pcap(tmp_path / 'mirrored', sorted(records + [(time + 1, frame) for time, frame in records]))
    (tmp_path / 'gzip').write_bytes(gzip.compress(BIT_FLIP.read_bytes()))
    tool('zstd', '-q', BIT_FLIP, '-o', tmp_path / 'zstd')
    tool('editcap', '-F', 'pcapng', BIT_FLIP, tmp_path / 'pcapng')
    expected = essence(report('check', BIT_FLIP))
    for shape in tmp_path.iterdir():
        assert essence(report('check', shape)) == expected, shape.name
        assert essence(report('check', '-', stdin=shape.read_bytes())) == expected, shape.name


@needs_shared
@pytest.mark.parametrize('capture', sorted(CAPTURES.glob('*/*.pcap')), ids=lambda path: path.stem)
def test_every_reframed_shape_gives_the_same_result(capture, tmp_path):
    tool('/usr/bin/python3', SHARED / 'tools/reframe', capture, tmp_path)
    original = report('check', capture)
    if capture.stem == 'fault-wrong-vlan':
        (tmp_path / 'raw-ip.pcap').unlink()  # It has lost the tags, which are the fault.
    for shape in tmp_path.iterdir():
        unknowable = ['icrc-mismatch'] if 'snaplen' in shape.name else []
        assert essence(report('check', shape), unknowable) == essence(original, unknowable), shape.name


def test_native_infiniband_is_read_from_erf_and_link_type_247(tmp_path):
    damaged = NATIVE[:-8] + b'\x01' + NATIVE[-7:]
    erf_header = struct.pack('>QBBHHH', 0, 21, 4, 16 + len(damaged), 0, len(damaged))
    write_pcap(tmp_path / 'erf', [(0, erf_header + damaged)], ERF)
    write_pcap(tmp_path / '247', [(0, damaged)], INFINIBAND)
    for capture in tmp_path.iterdir():
        for result in report('check', capture), report('check', '-', stdin=capture.read_bytes()):
            assert [finding['icrc']['cause'] for finding in result['findings']] == ['flipped-bit']
            assert result['connections'][0]['ends'][0]['address'] == 'lid:6098'


@pytest.mark.parametrize('command', ['check', 'replay'])
@pytest.mark.parametrize('content, cause', [
    (None, 'No such file'), (b'', 'empty'), (b'{"packets": []}\n', 'not a capture'),
    (b'Dear Linux maintainers,\n' * 9, 'not a capture'), (RPING.read_bytes()[:24], 'no packets')])
def test_a_file_that_is_no_capture_is_named_with_the_cause(command, content, cause, tmp_path):
    path = tmp_path / 'input.pcap'
    if content is not None:
        path.write_bytes(content)
    message = refusal(command, path)
    assert cause in message and 'input.pcap' in message


def test_a_folder_is_refused(tmp_path):
    assert 'director' in refusal('check', tmp_path)


def test_a_capture_without_rdma_says_how_to_take_one(tmp_path):
    dns = SEND[:34] + struct.pack('>HH', 40000, 53) + SEND[38:]
    message = refusal('check', write_pcap(tmp_path / 'dns.pcap', [(0, dns)]))
    assert 'no RDMA' in message and 'bypass the kernel' in message and 'mirror port' in message


def test_a_file_that_ends_mid_record_is_judged_up_to_there():
    done = rdmascope('check', '-', stdin=RPING.read_bytes()[:-10])
    assert done.returncode == 0 and 'cut short' in done.stderr and '52 frames' in done.stdout


def offset_dump(frame):
    return ''.join(f'{at:04x}  {frame[at:at + 16].hex(" ")}\n' for at in range(0, len(frame), 16))


@pytest.mark.parametrize('text', [
    SEND.hex(), SEND[14:].hex(' ').upper(), '{' + ', '.join(map('0x{:02x}'.format, SEND)) + '};',
    f"{len(SEND) * 8}'h{SEND.hex('_', -4)}", offset_dump(SEND), offset_dump(SEND).replace('\n', '\r\n'), NATIVE.hex()])
def test_pasted_hex_is_understood(text):
    done = rdmascope('check', '--hex', '-', stdin=text.encode())
    assert done.returncode == 0 and 'The ICRC is correct' in done.stdout


def test_hex_shows_the_bytes_that_the_icrc_covers_and_the_mistake():
    done = rdmascope('check', '--hex', '--show-icrc', (SEND[:-4] + SEND[:-5:-1]).hex())
    assert done.returncode == 1
    assert 'ff* ' * 8 + '45  ff*' in done.stdout
    assert f'it should be {SEND[-4:].hex(" ")}' in done.stdout and 'byte' in done.stdout.split('icrc-mismatch')[1]


def test_bad_hex_is_named_with_its_line():
    assert 'line 2' in refusal('check', '--hex', '-', stdin=b'45 00\n12 xy\n')
