"""A pcapng whose interfaces differ in link type."""
import gzip
import itertools
import json
import struct

import pytest

from support import ETHERNET, INFINIBAND, PROGRAM, ROOT, RPING, fields, read_pcap, refusal, report, run, tool
from test_input import NATIVE

WIRELESS = 105
START = read_pcap(RPING)[0][0]


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + 'I', len(body) + 12)
    return struct.pack(order + 'I', kind) + size + body + size


def section(order, links, packets):
    """Each interface is described just before its first packet, and counts in nanoseconds."""
    data = block(order, 0x0A0D0D0A, struct.pack(order + 'I2Hq', 0x1A2B3C4D, 1, 0, -1))
    for interface, link in enumerate(links):
        resolution = struct.pack(order + '2H', 9, 1) + b'\x09' + bytes(7)
        data += block(order, 1, struct.pack(order + '2HI', link, 0, 5000 + link) + resolution)
        for time, frame in packets[link]:
            data += block(order, 6, struct.pack(order + '5I', interface, *divmod(time * 1000, 1 << 32), len(frame),
                                                len(frame)) + frame)
    return data


PACKETS = {
    ETHERNET: read_pcap(RPING),
    INFINIBAND: [(START + 67000 * n, NATIVE) for n in range(8)],
    WIRELESS: [(START, bytes(40))] * 70,
}
FILES = [section(order, links, PACKETS) for links in itertools.permutations(PACKETS) for order in '<>']
FILES.append(section('<', [ETHERNET, WIRELESS], PACKETS) + section('>', [INFINIBAND], PACKETS))


def assert_all_is_read(result):
    assert sorted((c['verdict'], c['packets']) for c in result['connections']) == [('healthy', 53), ('unanswered', 8)]
    assert {float(c['time']) for c in result['connections']} == {START / 10**6}
    assert [(s['kind'], s['count']) for s in result['skipped']] == [('unknown-link', 70)]


@pytest.fixture(scope='module', params=['rdmascope', 'rdmascope-libpcap-only'])
def program(request):
    if request.param != 'rdmascope':
        tool('ninja', '-C', ROOT / 'build', request.param)
    return PROGRAM.with_name(request.param)


def test_link_types_mix_in_any_order(program, tmp_path):
    for data in FILES + list(map(gzip.compress, FILES)):
        (tmp_path / 'mixed').write_bytes(data)
        assert_all_is_read(json.loads(run(program, 'check', '--format', 'json', tmp_path / 'mixed').stdout))
        assert_all_is_read(json.loads(run(program, 'check', '--format', 'json', '-', stdin=data).stdout))


def test_link_types_mix_under_zstd(tmp_path):
    for number, data in enumerate(FILES):
        (tmp_path / str(number)).write_bytes(data)
        tool('zstd', '-q', tmp_path / str(number))
        assert_all_is_read(report('check', tmp_path / f'{number}.zst'))


def test_a_broken_infiniband_packet_on_a_later_interface_is_flagged(tmp_path):
    too_long = NATIVE[:5] + b'\x20' + NATIVE[6:18].replace(b'\x24\x87', b'\xff\xff') + NATIVE[18:]
    packets = {**PACKETS, INFINIBAND: [(START, NATIVE[:-3] + b'\0' + NATIVE[-2:]), (START + 1, too_long)]}
    (tmp_path / 'mixed').write_bytes(section('<', [ETHERNET, INFINIBAND], packets))
    result = report('check', tmp_path / 'mixed')
    assert result['skipped'] == [] and 'icrc-mismatch' in [f['rule'] for f in result['findings'] if f['frame'] == 54]


def test_the_plugin_reads_infiniband_beside_ethernet(tmp_path):
    (tmp_path / 'mixed').write_bytes(FILES[0])
    assert fields(tmp_path / 'mixed', 'rdmascope.psn')[53:61] == [[str(0x0DEC2A)]] * 8


@pytest.mark.parametrize('links', [[INFINIBAND, ETHERNET], [ETHERNET, INFINIBAND]])
def test_the_gui_finds_each_frame_again(links, tmp_path):
    (tmp_path / 'mixed').write_bytes(section('>', links[:1], PACKETS) + section('<', links[1:], PACKETS))
    exports = [tmp_path / '0.pcapng', tmp_path / '1.pcapng']
    for connection, exported in enumerate(exports):
        tool(PROGRAM.with_name('rdmascope-gui'), tmp_path / 'mixed', '--export', exported, '--connection', connection)
    assert sorted(report('check', exported)['rdma_packets'] for exported in exports) == [8, 53]


def test_rarer_blocks_and_clocks_are_read_as_tshark_reads_them(tmp_path):
    frames = [frame for _, frame in PACKETS[ETHERNET]]
    clock = struct.pack('<2H', 9, 1) + b'\x8a\0\0\0'
    data = section('<', [INFINIBAND], {INFINIBAND: []}) + block('<', 1, struct.pack('<2HI', ETHERNET, 0, 0) + clock)
    data += block('<', 2, struct.pack('<2H4I', 1, 0, 0, 5 * 1024 + 256, len(frames[0]), len(frames[0])) + frames[0])
    data += block('<', 3, struct.pack('<I', len(NATIVE)) + NATIVE)
    (tmp_path / 'rare').write_bytes(data)
    result = report('check', tmp_path / 'rare')
    assert result['rdma_packets'] == 2
    assert result['connections'][0]['time'] == fields(tmp_path / 'rare', 'frame.time_epoch')[0][0] == '5.250000000'


def test_damage_is_named_and_the_frames_before_it_are_used(tmp_path):
    data = section('<', [INFINIBAND, ETHERNET], PACKETS)
    done = run(PROGRAM, 'check', '-', stdin=data[:-10])
    assert done.returncode == 1 and 'cut short' in done.stderr and '60 frames' in done.stdout
    assert 'two lengths of a block differ' in refusal('check', '-', stdin=data[:-4] + bytes(4))
    assert 'unknown interface 7' in refusal('check', '-', stdin=data + block('<', 6, struct.pack('<5I', 7, 0, 0, 0, 0)))
