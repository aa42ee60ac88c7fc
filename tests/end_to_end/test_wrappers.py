"""RDMA inside what switches and taps send, and as sFlow samples."""
import struct

import pytest

from support import CAPTURES, LOST_WRITE, RPING, fields, rdmascope, read_pcap, refusal, report, roce, tool, write_pcap
from wrappers import COUNTER_SAMPLE, WRAPPERS, flow_sample, in_ipv4, in_ipv6, item, sflow

RPING6 = CAPTURES / 'rxe/rping-ipv6.pcap'
WRITE_ONLY, SEND_ONLY, ACK = 10, 4, 17

# tshark 4.0 does not find the packet in these.
BEYOND_TSHARK = ('spectrum', 'nested', 'arista-gre', 'arista-dzgre', 'arista-48-jericho2', 'gpe-shim',
                 'gre-in-udp', 'erspan-2-without', 'erspan-3-ip', 'signed-macsec')


def outcome(result):
    return ([(f['rule'], f['frame'], f['severity']) for f in result['findings']],
            [(c['ends'], c['verdict'], c['packets'], c['retransmissions']) for c in result['connections']])


def wrapped(path, capture, wrap):
    return write_pcap(path, [(time, wrap(frame)) for time, frame in read_pcap(capture)])


@pytest.mark.parametrize('capture', [LOST_WRITE, RPING6], ids=lambda path: path.stem)
def test_a_wrapper_does_not_change_the_result(capture, tmp_path):
    expected = outcome(report('check', capture))
    for name, wrap in WRAPPERS.items():
        assert outcome(report('check', wrapped(tmp_path / name, capture, wrap))) == expected, name


def test_tshark_finds_the_same_packets(tmp_path):
    names = [name for name in WRAPPERS if not name.startswith(BEYOND_TSHARK)]
    frames = [WRAPPERS[name](roce(1, 2, SEND_ONLY, 0x11, psn, b'ping')) for psn, name in enumerate(names)]
    rows = fields(write_pcap(tmp_path / 'all', enumerate(frames)), 'infiniband.bth.psn', 'rdmascope.psn',
                  options=['-d', 'udp.port==4790,vxlan_gpe', '-d', 'mpls.label==200,pwethcw',
                           '-d', 'mpls.label==300,pwethnocw'])
    assert dict(zip(names, rows)) == {name: [str(psn)] * 2 for psn, name in enumerate(names)}


def test_a_wrapped_frame_that_is_cut_anywhere_is_read_or_counted(tmp_path):
    frames = [wrap(roce(1, 2, SEND_ONLY, 0x11, 7, b'ping')) for wrap in WRAPPERS.values()]
    cuts = [frame[:size] for frame in frames for size in range(1, len(frame))]
    result = report('check', write_pcap(tmp_path / 'cuts', enumerate(cuts)))
    assert result['rdma_packets'] + result['mirror_copies'] + sum(s['count'] for s in result['skipped']) == len(cuts)
    assert all(skipped['may_hold_rdma'] for skipped in result['skipped'])
    assert result['rdma_packets'] + result['mirror_copies'] >= 19 * len(frames)
    # The cuts of one SEND pass for its retransmissions, but none is malformed.
    assert {f['rule'] for f in result['findings'] if f['severity'] == 'error'} <= {'request-unanswered'}


def test_a_rewritten_capture_keeps_its_wrappers(tmp_path):
    for name in 'arista-48', 'mpls-stack', 'tzsp-ipv6', 'nested':
        capture = wrapped(tmp_path / name, RPING, WRAPPERS[name])
        edited = tmp_path / f'{name}.pcap'
        assert rdmascope('rewrite', capture, edited, '--map-address', '192.0.2.1=10.0.0.1').returncode == 0
        result = report('check', edited)
        assert [c['verdict'] for c in result['connections']] == ['healthy'] and not result['findings']
        assert '10.0.0.1' in [end['address'] for end in result['connections'][0]['ends']]


def write(psn):
    return roce(1, 2, WRITE_ONLY, 0x22, psn, struct.pack('>QII', 0x1000, 7, 1024) + bytes(1024))


def ack(psn, syndrome=0x1F):
    return roce(2, 1, ACK, 0x11, psn, bytes([syndrome, 0, 0, 1]))


def sampled(path, datagrams, carry=in_ipv4, **options):
    return write_pcap(path, [(n * 10**6, carry(*sflow(samples, **options))) for n, samples in enumerate(datagrams)])


@pytest.mark.parametrize('kind', [1, 3])
@pytest.mark.parametrize('carry, options', [(in_ipv4, {}), (in_ipv6, {'agent': bytes(16)}), (in_ipv4, {'port': 9995})])
def test_gaps_between_samples_are_no_losses(kind, carry, options, tmp_path):
    datagrams = [[flow_sample(write(5000 * n + 900 * m), kind) for m in range(3)] +
                 [COUNTER_SAMPLE, flow_sample(ack(5000 * n + 2500)[14:], kind, protocol=11)] for n in range(6)]
    result = report('check', sampled(tmp_path / 'sflow', datagrams, carry, **options))
    assert (result['frames'], result['rdma_packets'], result['sampled_packets']) == (6, 24, 24)
    assert result['findings'] == []
    [connection] = result['connections']
    assert (connection['verdict'], connection['packets'], connection['coverage']) == ('inconclusive', 24, 0.001)
    assert [end['qpn'] for end in connection['ends']] == [0x11, 0x22] and 'sFlow' in connection['summary']
    assert [(s['kind'], s['count']) for s in result['skipped']] == [('sflow-counters', 6)]


def test_a_request_that_is_sampled_again_and_again_is_not_a_dead_connection(tmp_path):
    done = rdmascope('check', sampled(tmp_path / 'sflow', [[flow_sample(write(5))]] * 8))
    assert done.returncode == 0 and 'inconclusive' in done.stdout and 'not losses' in ' '.join(done.stdout.split())


def test_each_sample_is_checked_and_tshark_agrees(tmp_path):
    broken = ack(7)[:-4] + b'\xde\xad\xbe\xef'
    samples = [flow_sample(write(1)), flow_sample(broken, kind=3), flow_sample(ack(9, 0x60))]
    capture = sampled(tmp_path / 'sflow', [samples])
    result = report('check', capture, '--address', '10.0.0.2')
    [finding] = result['findings']
    frame = read_pcap(capture)[0][1]
    assert finding['rule'] == 'icrc-mismatch' and frame[finding['offset']:][:4] == b'\xde\xad\xbe\xef'
    assert '1 sequence NAK' in result['remarks'][0]['message']
    assert fields(capture, 'infiniband.bth.psn', 'rdmascope.psn', 'rdmascope.rule') == [
        ['1|7|9', '1|7|9', 'icrc-mismatch']]


def test_no_sample_is_skipped_in_silence(tmp_path):
    tcp = in_ipv4(6, bytes(20))
    samples = [flow_sample(write(1), kind=5), flow_sample(tcp), item(1, bytes(32)), flow_sample(write(2), size=30),
               flow_sample(write(3)), flow_sample(write(4))]
    capture = sampled(tmp_path / 'sflow', [samples])
    tool('editcap', '-s', len(read_pcap(capture)[0][1]) - 2 * len(samples[-1]) + 20, capture, tmp_path / 'cut')
    result = report('check', tmp_path / 'cut')
    assert result['sampled_packets'] == 1 and '1 drop notification' in result['remarks'][0]['message']
    assert {s['kind']: s['count'] for s in result['skipped']} == {'tcp': 1, 'unknown-sflow': 1, 'cut-in-headers': 3}


def test_samples_do_not_disturb_a_connection_that_is_captured_whole(tmp_path):
    records = read_pcap(RPING)
    records.append((records[-1][0] + 1, in_ipv4(*sflow([flow_sample(frame) for _, frame in records[3:20:4]]))))
    assert outcome(report('check', write_pcap(tmp_path / 'both', records))) == outcome(report('check', RPING))


def test_commands_that_need_every_packet_refuse_samples(tmp_path):
    capture = sampled(tmp_path / 'sflow', [[flow_sample(write(1)), flow_sample(ack(1))]])
    for command in ['replay', capture], ['compare', capture, RPING]:
        message = refusal(*command)
        assert 'sFlow' in message and 'bypass' not in message
