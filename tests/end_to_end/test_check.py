import os
import pty
import subprocess

import pytest

from support import BIT_FLIP, CAPTURES, OWN, PROGRAM, PUBLIC, ROOT, RPING, rdmascope, refusal, report

ALLOWED = {'notes': {'note'}, 'warnings': {'note', 'warning'}, 'any': {'note', 'warning', 'error'}}
RESV6A = CAPTURES / 'probes/resv6a-nonzero.pcap'


@pytest.mark.parametrize('row', OWN + PUBLIC)
def test_capture_gives_its_expected_result(row):
    result = report('check', row['path'], *row['options'])
    reliable = [connection for connection in result['connections'] if connection['service'] == 'RC']
    if row['rc_pairs'] != '-':
        assert sum(all(end['qpn'] is not None for end in c['ends']) for c in reliable) == int(row['rc_pairs'])
    if row['verdict'] != '-':
        verdicts = {connection['verdict'] for connection in reliable or result['connections']}
        assert verdicts and verdicts <= set(row['verdict'].split('|'))
    expected = dict(it.partition('@')[::2] for it in row['findings'].split() if it != '-')
    for rule, frame in expected.items():
        assert any(f['rule'] == rule and frame in ('', str(f['frame'])) for f in result['findings']), rule
    assert {f['severity'] for f in result['findings'] if f['rule'] not in expected} <= ALLOWED[row['others']]


def test_every_capture_is_in_the_index():
    assert {row.values[0]['path'] for row in OWN} == set(CAPTURES.glob('*/*'))


@pytest.mark.parametrize('name, complete', [
    ('mad-rmpp-same-tid-both-ways', True), ('fault-mad-rmpp-never-acknowledged', False)])
def test_two_hosts_with_one_tid_are_two_transactions(name, complete):
    one, other = report('check', CAPTURES / f'rxe/{name}.pcap')['transactions']
    assert one['tid'] == other['tid'] and one['initiator'] != other['initiator']
    assert one['complete'] == other['complete'] == complete
    assert (one['rmpp_length'], other['rmpp_length']) == (1184 - 6 * 4, 2365 - 11 * 4)


def test_json_has_the_documented_keys():
    result = report('check', RESV6A)
    assert (result['schema'], result['frames'], result['rdma_packets'], result['transactions']) == (1, 2, 2, [])
    finding, = result['findings']
    assert finding.items() >= {'rule': 'resv6a-nonzero', 'severity': 'warning', 'frame': 1, 'connection': 0,
                               'psn': 1000, 'expected': 0, 'related': []}.items()
    assert finding['seen'] > 0 and finding['message'] and len(finding['time'].split('.')[1]) == 9
    connection, = result['connections']
    assert connection.items() >= {'id': 0, 'service': 'RC', 'verdict': 'healthy', 'coverage': 1}.items()
    assert [end['address'] for end in connection['ends']] == ['192.0.2.2', '192.0.2.1']


@pytest.mark.parametrize('capture, options, status', [
    (RPING, [], 0), (RESV6A, [], 0), (RESV6A, ['--fail-on', 'warning'], 1),
    (BIT_FLIP, [], 1), (BIT_FLIP, ['--fail-on', 'never'], 0)])
def test_exit_status_follows_fail_on(capture, options, status):
    assert rdmascope('check', capture, *options).returncode == status


def test_text_folds_repeats_unless_all_are_asked_for():
    capture = CAPTURES / 'rxe/fault-receiver-not-ready.pcap'
    count = sum(finding['rule'] == 'rnr-nak' for finding in report('check', capture)['findings'])
    assert f'rnr-nak ({count} times' in rdmascope('check', capture).stdout
    assert rdmascope('check', '--all', capture).stdout.count('warning: rnr-nak') == count > 1


def test_colour_is_for_terminals_only():
    assert '\x1b[' not in rdmascope('check', BIT_FLIP).stdout
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, 'check', BIT_FLIP], stdout=theirs, env={'TERM': 'xterm'}, timeout=60)
    assert b'\x1b[' in os.read(ours, 4096)


@pytest.mark.parametrize('arguments, cause', [
    ([], 'name a command'), (['check'], 'takes capture files'), (['check', RPING, '--path-mtu', '1500'], '1500'),
    (['check', RPING, '--frobnicate'], 'frobnicate'), (['explain', 'no-such-rule'], 'no-such-rule'),
    (['check', RPING, '--ignore', 'no-such-rule'], 'no-such-rule'), (['check', RPING, '--qpn', '0x1000000'], '24-bit'),
    (['check', RPING, '--address', 'localhost'], 'localhost'), (['check', RPING, '--from', '1e3'], 'seconds'),
    (['check', RPING, '--group-by', 'rack'], 'rack'), (['check', RPING, '--link-speed', 'nan'], 'Gb/s'),
    (['compare', RPING], 'B is required'), (['compare', '-', '-'], 'only one')])
def test_a_wrong_command_line_is_named(arguments, cause):
    assert cause in refusal(*arguments)


@pytest.mark.parametrize('command', [[], ['check'], ['explain'], ['compare'], ['replay']])
@pytest.mark.parametrize('flag', ['--help', '--version'])
def test_help_and_version_work_everywhere(command, flag):
    done = rdmascope(*command, flag)
    assert done.returncode == 0 and 'rdmascope' in done.stdout


def test_a_full_disk_is_an_error():
    with open('/dev/full', 'w') as full:
        done = subprocess.run([PROGRAM, 'check', RPING], stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert done.returncode == 2 and b'No space' in done.stderr


def test_the_rule_reference_is_current():
    assert (ROOT / 'docs/rules.md').read_text() == rdmascope('explain', '--markdown').stdout, \
        'run: ./run explain --markdown > docs/rules.md'
