"""Captures that go beyond the analyser's limits, and a process that runs out of memory."""
import resource

import pytest

from support import ROOT, RPING, rdmascope, read_pcap, refusal, report, roce, run, tool, write_pcap

MIB = 1 << 20
SEND_ONLY = 4


def memory_cap(size):
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def tagged(frame, tags):
    return frame[:12] + b'\x81\0\0\5' * tags + frame[12:]


def test_a_frame_that_is_nested_too_deeply_is_reported(tmp_path):
    records = read_pcap(RPING)
    time, last = records[-1]
    deep = (time, tagged(last, 31))
    capture = write_pcap(tmp_path / 'deep', records + [deep, deep])
    findings = [f for f in report('check', capture)['findings'] if f['rule'] == 'limit-reached']
    assert [(f['frame'], f['expected']) for f in findings] == [(len(records) + 1, 32)]
    assert 'limit of 32 link headers' in run(ROOT / 'scripts/tshark', '-r', capture).stderr
    assert '1 frame with more than 32 layers' in refusal('check', write_pcap(tmp_path / 'only', [deep]))


def test_choosing_a_connection_does_not_hide_a_limit(tmp_path):
    request = roce(1, 2, SEND_ONLY, 0x11, 0)
    capture = write_pcap(tmp_path / 'deep', [(0, request), (1, tagged(request, 31))])
    for options, rules in ([], ['limit-reached']), (['--ignore', 'limit-reached'], []):
        assert [it['rule'] for it in report('check', capture, '--connection', 0, *options)['findings']] == rules


@pytest.fixture(scope='module')
def many_qps(tmp_path_factory):
    records = [(qpn, roce(1, 2, SEND_ONLY, qpn, 0)) for qpn in range(2, 60_002)]
    return write_pcap(tmp_path_factory.mktemp('limits') / 'many', records)


def test_a_gap_before_a_request_that_is_sent_very_often_is_refused_under_a_memory_cap(tmp_path):
    def ack(psn):
        return roce(2, 1, 17, 0x22, psn, b'\x1f' + (psn + 1).to_bytes(3, 'big'))
    frames = [roce(1, 2, SEND_ONLY, 0x11, 0), ack(0), *[roce(1, 2, SEND_ONLY, 0x11, 20000)] * 2000, ack(20000)]
    capture = write_pcap(tmp_path / 'gap', [(at * 10**5, frame) for at, frame in enumerate(frames)])
    assert 'missed too many packets' in refusal('replay', capture, preexec_fn=memory_cap(512 * MIB))


@pytest.mark.parametrize('side', ['192.0.2.1', '192.0.2.2'])
def test_psns_that_jump_by_millions_are_refused_under_a_memory_cap(side):
    capture = ROOT / 'tests/fuzz/found/replay/psns-that-jump-by-millions.pcap'
    assert 'missed too many packets' in refusal('replay', capture, '--as', side, preexec_fn=memory_cap(128 * MIB))


@pytest.mark.parametrize('in_flight', [250_000, 1_000_000])
def test_the_first_of_a_million_packets_in_flight_is_lost_after_the_tap_in_linear_memory(tmp_path, in_flight):
    capture = tmp_path / 'long-link.pcap'
    tool(ROOT / 'build/bin/generate_traffic', capture, '--long-link', '--packets', 2 * in_flight)
    result = report('check', capture, preexec_fn=memory_cap(64 * MIB + 256 * in_flight))
    capture.unlink()
    assert [(it['rule'], it['frame'], it['cause']) for it in result['findings']] == [
        ('sequence-nak', in_flight + 1, 'lost-after-tap')]
    [connection] = result['connections']
    assert connection['verdict'] == 'recovered'
    assert (connection['messages'], connection['retransmissions']) == (in_flight, in_flight)


def test_running_out_of_memory_is_said(many_qps):
    assert 'out of memory at frame' in refusal('check', many_qps, preexec_fn=memory_cap(48 * MIB))


def test_a_small_capture_needs_little_memory_and_no_second_thread():
    """A thread's stack alone is larger than this cap."""
    def capped():
        resource.setrlimit(resource.RLIMIT_STACK, (32 * MIB, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        memory_cap(16 * MIB)()
    assert report('check', RPING, preexec_fn=capped) == report('check', RPING)


def test_many_connections_fit_under_a_memory_cap(many_qps):
    done = rdmascope('check', many_qps, preexec_fn=memory_cap(256 * MIB))
    assert '60000 connections' in done.stdout, done.stderr
