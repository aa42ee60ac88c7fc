"""The ranked list of root causes, and the exit status of failed or unreadable connections, on recordings of Linux."""
import pytest

from support import CAPTURES, OWN, PUBLIC, ROOT, RPING, rdmascope, read_pcap, report, tool, write_pcap

LINK_DIES = CAPTURES / 'rxe/fault-link-dies.pcap'


@pytest.mark.parametrize('name, cause', [
    ('cm-reject-no-listener', 'no-listener'), ('fault-ack-lost', 'packet-loss'), ('fault-bit-flip', 'damaged-packets'),
    ('fault-link-dies', 'path-down'), ('fault-mad-rmpp-never-acknowledged', 'mad-timeout'),
    ('fault-mtu-mismatch', 'path-mtu-mismatch'), ('fault-receive-buffer-small', 'receive-buffer'),
    ('fault-receiver-not-ready', 'receive-queue-empty'), ('fault-write-after-invalidate', 'memory-range'),
    ('fault-write-overtaken', 'reordering'), ('fault-write-packet-lost', 'packet-loss'), ('flush', 'wrong-icrc')])
def test_the_first_root_cause_is_the_fault_of_the_recording(name, cause):
    assert report('check', CAPTURES / f'rxe/{name}.pcap')['root_causes'][0]['id'] == cause


@pytest.mark.parametrize('row', OWN + PUBLIC)
def test_an_error_has_a_root_cause_and_a_healthy_capture_has_none(row):
    result = report('check', row['path'], *row['options'])
    errors = [it for it in result['findings'] if it['severity'] == 'error']
    assert bool(result['root_causes']) or not errors
    assert all(result['connections'][it['connection']]['verdict'] != 'healthy'
               for it in errors if it['connection'] is not None)
    if row['verdict'] == 'healthy':
        assert result['root_causes'] == []


def test_causes_that_the_capture_cannot_tell_apart_are_ranked():
    first, second = report('check', LINK_DIES)['root_causes']
    assert first.items() >= {'id': 'path-down', 'certainty': 'likely', 'connections': [0], 'frames': [32]}.items()
    assert (second['id'], second['certainty']) == ('peer-qp-gone', 'possible')
    assert first['culprit'] in first['message'] and 'ping' in first['check']


def test_the_text_opens_with_the_root_causes():
    text = rdmascope('check', LINK_DIES).stdout
    assert text.startswith('root cause 1: The path to the peer is down (path-down, likely)')
    assert 'root cause' not in rdmascope('check', RPING).stdout


def test_a_failure_counts_in_any_time_that_holds_its_retries():
    done = rdmascope('check', LINK_DIES, '--from', str(report('check', LINK_DIES)['connections'][0]['duration'] / 2))
    assert done.returncode == 1 and 'path-down' in done.stdout


@pytest.mark.parametrize('snap_length', [50, 54, 57])
def test_a_snap_length_that_hides_the_naks_is_named(snap_length, tmp_path):
    tool('editcap', '-s', str(snap_length), CAPTURES / 'rxe/fault-mtu-mismatch.pcap', tmp_path / 'cut')
    done = rdmascope('check', tmp_path / 'cut')
    assert done.returncode == 2 and 'at least 58 bytes' in done.stderr and 'healthy' not in done.stdout


def test_an_error_outranks_a_short_snap_length(tmp_path):
    cut = [(time + 10**9, frame[:54]) for time, frame in read_pcap(CAPTURES / 'rxe/rc-pingpong-no-cm.pcap')]
    whole = read_pcap(LINK_DIES)
    start = whole[0][0] - cut[0][0] + 10**9
    done = rdmascope('check', write_pcap(tmp_path / 'both', whole + [(time + start, frame) for time, frame in cut]))
    assert done.returncode == 1 and 'snap length' in done.stderr


def test_the_manual_names_every_root_cause():
    manual = ''.join(page.read_text() for page in (ROOT / 'docs').glob('*.md'))
    kinds = [term['id'] for term in report('explain')['terms'] if term['kind'] == 'root-cause']
    assert kinds and [kind for kind in kinds if f'`{kind}`' not in manual] == []
