"""Verdicts, figures, selection and tables, on recordings of Linux and on a large made-up fabric."""
import csv
import io
import statistics
import struct

import pytest

from support import (CAPTURES, CAUSES_OF_LASTING_FAULTS, LOST_WRITE, RPING, rdmascope, read_pcap, refusal, report, roce,
                     tool, write_pcap)

LINK_DIES = CAPTURES / 'rxe/fault-link-dies.pcap'
BAD_HOST = 42


@pytest.fixture(scope='module')
def fabric(tmp_path_factory):
    """10,000 connections from one host to 100. Every request to one of those times out once."""
    records = []
    for index in range(10_000):
        host, qpn, psn, port = 2 + index % 100, 0x100 + index, 0x10000 + index * 1500, 0xC000 + index
        send = roce(1, host, 4, qpn, psn, b'ping', port, dscp=26 if host % 2 else 10)
        ack = roce(host, 1, 0x11, qpn + 0x10000, psn, struct.pack('>I', 0x1F000001), port, dscp=26 if host % 2 else 10)
        late = 67_000 if host == BAD_HOST else 0
        records += [(index, send), (index + late + 20, ack)] + [(index + late, send)] * bool(late)
    return write_pcap(tmp_path_factory.mktemp('fabric') / 'fabric.pcap', sorted(records))


def account(capture):
    """The alarms, and each connection's verdict and figures."""
    result = report('check', capture)
    return ([finding['rule'] for finding in result['findings'] if finding['severity'] != 'note'],
            [[connection[key] for key in ('verdict', 'ends', 'packets', 'bytes', 'retransmissions')]
             for connection in result['connections']])


def repeated(capture, path):
    records = read_pcap(capture)
    return write_pcap(path, records + [(time + 60 * 10**6, frame) for time, frame in records])


@pytest.mark.parametrize('name, causes, frame, status, counter', [
    ('fault-write-packet-lost', ['lost-after-tap'], 34, 0, 'completer_retry_err'),
    ('fault-bit-flip', ['damaged'], 34, 0, 'completer_retry_err'),
    ('fault-ack-lost', ['timeout'], 24, 0, 'completer_retry_err'),
    ('fault-read-response-lost', ['answer-lost-before-tap'], 35, 0, 'completer_retry_err'),
    ('fault-receiver-not-ready', ['receiver-not-ready'], 37, 0, 'send_rnr_err'),
    ('fault-link-dies', ['timeout'], 32, None, 'completer_retry_err'),
    ('fault-mtu-mismatch', [], 15, 9, None)])
def test_the_fault_that_was_put_on_the_wire_is_named(name, causes, frame, status, counter):
    connection, = report('check', CAPTURES / f'rxe/{name}.pcap')['connections']
    diagnosis = connection['diagnosis']
    assert [cause['cause'] for cause in connection['causes']] == causes
    assert (diagnosis['frame'], diagnosis['status'], diagnosis['counters'][0]['rxe']) == (frame, status, counter)
    assert diagnosis['what'] in connection['summary'] and diagnosis['check'] in connection['summary']


def test_a_loss_before_the_tap_is_told_from_one_after_it_and_from_the_captures(tmp_path):
    records = read_pcap(LOST_WRITE)
    before = report('check', write_pcap(tmp_path / 'before', records[:26] + records[27:]))
    assert [finding['cause'] for finding in before['findings']] == ['lost-before-tap']
    uncaptured = report('check', write_pcap(tmp_path / 'uncaptured', records[:42] + records[43:]))
    assert [(f['rule'], f['severity']) for f in uncaptured['findings']] == [
        ('sequence-nak', 'warning'), ('capture-loss', 'note')]


@pytest.mark.parametrize('lag', [600, 5_000, 200_000])
@pytest.mark.parametrize('name', ['write-cm', 'rping-ipv6', 'read-no-cm', 'srq-8-qps-no-cm', 'udaddy-sidr',
                                  'fault-write-packet-lost'])
def test_a_capture_merged_with_a_late_copy_of_itself_tells_the_same(tmp_path, name, lag):
    capture = CAPTURES / f'rxe/{name}.pcap'
    records = read_pcap(capture)
    merged = sorted(records + [(time + lag, frame) for time, frame in records], key=lambda record: record[0])
    assert account(write_pcap(tmp_path / 'merged', merged)) == account(capture)


# A second copy of these cannot be told from more of the same, such as more retries of a dead connection.
ENDLESS = ['ud-', 'uc-', 'mad-', 'sidr', 'one-direction', 'cm-reject', *CAUSES_OF_LASTING_FAULTS]


@pytest.mark.parametrize('capture', [path for path in sorted(CAPTURES.glob('rxe/*.pcap'))
                                     if not any(word in path.name for word in ENDLESS)], ids=lambda path: path.stem)
def test_a_capture_followed_by_itself_tells_the_same_twice(tmp_path, capture):
    alarms, connections = account(capture)
    both_alarms, both = account(repeated(capture, tmp_path / 'twice'))
    assert (sorted(both_alarms), both) == (sorted(alarms * 2), connections * 2)


def test_a_service_that_is_resolved_again_is_no_timeout(tmp_path):
    assert account(repeated(CAPTURES / 'rxe/udaddy-sidr.pcap', tmp_path / 'twice'))[0] == []


def test_figures_agree_with_tsharks_decoding():
    capture = CAPTURES / 'rxe/atomic-fetch-add.pcap'
    rows = [line.split() for line in tool('tshark', '-r', capture, '-Y', 'infiniband', '-T', 'fields', '-e',
                                          'infiniband.bth.psn', '-e', 'frame.time_relative').splitlines()]
    times = {}
    for psn, time in rows:
        times.setdefault(psn, []).append(float(time))
    latencies = [answer - request for request, answer in times.values()]
    connection, = report('check', capture)['connections']
    assert (connection['packets'], connection['messages']) == (len(rows), len(times))
    assert connection['latency']['max'] == pytest.approx(max(latencies))
    assert connection['latency']['median'] == pytest.approx(statistics.median_low(latencies), rel=0.02)


def test_bytes_count_once_however_often_they_are_sent():
    # ib_write_bw and ib_read_bw -n 6 -s 2321
    for capture in LOST_WRITE, CAPTURES / 'rxe/fault-read-response-lost.pcap':
        connection, = report('check', capture)['connections']
        assert (connection['messages'], connection['bytes']) == (6, 6 * 2321)
        assert connection['goodput'] == pytest.approx(6 * 2321 * 8 / connection['duration'])


@pytest.mark.parametrize('name, client', [('rping-ipv4', '192.0.2.2'), ('rping-ipv6', '2001:db8::2')])
def test_rdma_cms_port_and_addresses_are_decoded(name, client):
    set_up = report('check', CAPTURES / f'rxe/{name}.pcap')['connections'][0]['set_up']
    assert (set_up['port'], set_up['source'], set_up['destination']) == (7174, client, client[:-1] + '1')
    assert 0 < set_up['time'] < 1


def test_a_lost_rep_shows_as_a_slow_set_up():
    result = report('check', CAPTURES / 'rxe/fault-cm-rep-lost.pcap')
    assert [finding['rule'] for finding in result['findings']] == ['cm-slow']
    assert 'whole CM timeout' in result['connections'][0]['summary']


def test_ten_thousand_connections_fit_on_a_page_with_the_worst_first(fabric):
    text = rdmascope('check', fabric).stdout
    assert len(text.splitlines()) < 60 and '10000 connections: 100 recovered, 9900 healthy' in text
    assert '67 ms (cause: timeout)' in text
    assert 'stalled together' in text and f'between 10.0.0.1 and 10.0.0.{BAD_HOST}' in text
    assert 'healthy' not in text.split('9900 healthy')[1]


@pytest.mark.parametrize('key, count, worst', [
    ('host', 101, f'10.0.0.{BAD_HOST}'), ('pair', 100, f'10.0.0.1 <-> 10.0.0.{BAD_HOST}'), ('dscp', 2, '10'),
    ('port', 10_000, str(0xC000 + BAD_HOST - 2))])
def test_groups_put_the_bad_link_first(fabric, key, count, worst):
    groups = report('check', fabric, '--group-by', key)['groups']
    assert (len(groups), groups[0]['group']) == (count, worst)
    assert rdmascope('check', fabric, '--group-by', key).stdout.split(' worst\n')[1].startswith(worst)


@pytest.mark.parametrize('options, connections, findings', [
    (['--address', f'10.0.0.{BAD_HOST}'], 100, 100), (['--address', '10.0.0.2,10.0.0.3'], 200, 0),
    (['--qpn', '0x128'], 1, 1), (['--qpn', str(0x10128), '--qpn', '256'], 2, 1), (['--connection', '0'], 1, 0),
    (['--rule', 'request-resent'], 100, 100), (['--ignore', 'request-resent'], 10_000, 0),
    (['--from', '0.05'], 100, 100), (['--until', '0.000099'], 100, 0),
    (['--address', '10.0.0.2', '--rule', 'request-resent'], 0, 0)])
def test_selection(fabric, options, connections, findings):
    result = report('check', *options, fabric)
    assert (len(result['connections']), len(result['findings'])) == (connections, findings)


def test_selection_decides_the_exit_status_and_takes_a_findings_own_time():
    assert rdmascope('check', LINK_DIES, '--ignore', 'request-unanswered').returncode == 0
    time = report('check', LOST_WRITE)['findings'][0]['time']
    assert len(report('check', LOST_WRITE, '--from', time, '--until', time)['findings']) == 1


@pytest.mark.parametrize('options', [
    ['--qpn', '5'], ['--address', '10.9.9.9'], ['--connection', '1'], ['--from', '1000'],
    ['--address', '192.0.2.1', '--qpn', '5', '--fail-on', 'never'], ['--from', '0.001', '--until', '1000000000']])
def test_a_selection_that_matches_nothing_is_refused(options):
    assert 'matches the selection' in refusal('check', RPING, *options)


def test_a_time_that_ends_before_it_begins_is_refused():
    assert '--from is later than --until' in refusal('check', RPING, '--from', '0.002', '--until', '0.001')


def test_csv_holds_the_connection_table_and_quotes_every_text():
    output = rdmascope('check', '--format', 'csv', LOST_WRITE).stdout
    row, = csv.DictReader(io.StringIO(output), quoting=csv.QUOTE_NONNUMERIC)
    connection, = report('check', LOST_WRITE)['connections']
    assert (row['initiator_qpn'], row['verdict'], row['retransmissions'], row['port']) == ('0x2f', 'recovered', 5, '')
    assert row['summary'] == connection['summary'] and row['latency_max'] == connection['latency']['max']
    groups = rdmascope('check', '--format', 'csv', '--group-by', 'dscp', LOST_WRITE).stdout
    assert groups.splitlines()[1].startswith('"0",1,1,30,')


def test_pause_frames_are_summed_up_for_each_port_and_priority(tmp_path):
    records = read_pcap(RPING)
    server = next(frame[6:12] for _, frame in records if frame[26:30] == bytes([192, 0, 2, 1]))
    pause = (bytes.fromhex('0180c2000001') + server + bytes.fromhex('8808 0001 ffff')).ljust(60, b'\0')
    capture = write_pcap(tmp_path / 'paused', records[:20] + [(records[19][0], pause)] + records[20:])
    result = report('check', capture, '--link-speed', '1')
    assert result['pauses'][0].items() >= {'host': '192.0.2.1', 'priority': None, 'frames': 1}.items()
    assert result['pauses'][0]['paused'] == pytest.approx(0xFFFF * 512 / 1e9)
    assert result['connections'][0]['verdict'] == 'healthy' and 'continued to send' in result['remarks'][0]['message']

    held = [(time + 0xFFFF * 512 // 1000, frame) for time, frame in records[20:]]
    capture = write_pcap(tmp_path / 'obeyed', records[:20] + [(records[19][0], pause)] + held)
    assert report('check', capture, '--link-speed', '1')['connections'][0]['verdict'] == 'congested'


def test_linuxs_icrc_of_a_flush_is_not_blamed_on_the_capture():
    messages = [it['message'] for it in report('check', CAPTURES / 'rxe/flush.pcap')['findings']]
    assert len(messages) == 2 and all('taken twice' in it and 'into the capture' not in it for it in messages)
