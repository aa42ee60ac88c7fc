"""The benchmark of root causes: its draws, its truth and its counting. Only test_lab_ tests boot a guest."""
import json
import shutil
import sys

import pytest

from live import needs_whole_lab
from support import CAPTURES, CAUSES_OF_LASTING_FAULTS, ROOT, report, run

sys.path.append(str(ROOT / 'benchmarks'))

from diagnosis import truth_about  # noqa: E402
from diagnosis_evidence import Capture  # noqa: E402
from diagnosis_faults import KINDS, ROUND, Draw  # noqa: E402
from diagnosis_programs import Host  # noqa: E402


def benchmark(*arguments):
    return run(sys.executable, '-B', ROOT / 'benchmarks/diagnosis.py', *arguments, timeout=600)


def first_draw_of(kind):
    return next(draw for number in range(len(ROUND)) if (draw := Draw(1, number)).kind == kind)


@pytest.mark.parametrize('name, cause', CAUSES_OF_LASTING_FAULTS.items())
def test_a_fault_that_was_caused_in_the_lab_is_the_first_root_cause(name, cause):
    assert report('check', CAPTURES / f'rxe/{name}.pcap')['root_causes'][0]['id'] == cause


def test_a_seed_decides_the_draws_and_each_round_has_every_fault():
    def options(seed):
        return [Draw(seed, number).record_options() for number in range(2 * len(ROUND))]

    assert options(1) == options(1) and not any(it in options(2) for it in options(1)[:5])
    assert {Draw(5, len(ROUND) + place).kind for place in range(len(ROUND))} == set(KINDS)


@pytest.mark.parametrize('name, recovers', [
    ('rping-ipv6', False), ('read-no-cm', False), ('write-4-qps-no-cm', False), ('udaddy-sidr', False),
    ('fault-ack-lost', True), ('fault-read-response-lost', True), ('fault-write-packet-lost', True)])
def test_tshark_tells_whether_a_capture_has_a_recovery(name, recovers):
    assert Capture(CAPTURES / f'rxe/{name}.pcap', Host.CLIENT).has_recovery() == recovers


@pytest.mark.parametrize('kind, hits, drawn, other, expected', [
    ('random-loss', 1, 'fault-ack-lost', 'fault-ack-lost', ['packet-loss yes yes', 'packet-loss yes no']),
    ('random-loss', 1, 'write-cm', 'fault-ack-lost', ['packet-loss no no', 'packet-loss yes yes']),
    ('random-loss', 1, 'write-cm', 'write-cm', ['packet-loss no no', 'packet-loss no no']),
    ('random-loss', 0, 'write-cm', 'write-cm', ['none yes yes', 'none yes no']),
    ('clean', 0, 'write-cm', 'fault-ack-lost', ['none no no', 'none no no'])])
def test_the_truth_says_which_capture_counts(kind, hits, drawn, other, expected, tmp_path):
    draw = first_draw_of(kind)
    for host, name in (draw.tap, drawn), (draw.tap.peer, other):
        shutil.copy(CAPTURES / f'rxe/{name}.pcap', tmp_path / f'{draw.name}-at-{host}.pcap')
    rows = truth_about(tmp_path, draw, {'client': {'exit_status': 0}, 'edits': [{'packets': hits}]})
    assert ['{cause} {shows} {counted}'.format(**row) for row in rows] == expected


def test_each_wrong_answer_is_counted(tmp_path):
    rows = [('capture', 'fault', 'cause', 'failed', 'drawn', 'shows', 'counted'),
            ('fault-ack-lost.pcap', 'random-loss', 'packet-loss', 'no', 'yes', 'yes', 'yes'),
            ('write-cm.pcap', 'cut-link', 'path-down', 'yes', 'yes', 'yes', 'yes'),
            ('fault-write-packet-lost.pcap', 'clean', 'none', 'no', 'yes', 'yes', 'yes'),
            ('read-no-cm.pcap', 'cut-link', 'path-down', 'yes', 'yes', 'no', 'no')]
    (tmp_path / 'truth.tsv').write_text(''.join('\t'.join(row) + '\n' for row in rows))
    for name, *_ in rows[1:]:
        shutil.copy(CAPTURES / 'rxe' / name, tmp_path)
    lines = [' '.join(line.split()) for line in benchmark('score', tmp_path).stdout.splitlines()]
    assert lines[0] == '4 recordings. 3 count at the tap that was drawn, 0 at the other tap, and 1 at neither.'
    assert lines[3:6] == ['faults whose first root cause is the true one 1 of 2 50.0%',
                          'failed runs that are called healthy 1 of 1 100.0%',
                          'clean runs that get a root cause 1 of 1 100.0%']
    assert '* write-cm.pcap: none, not path-down (healthy)' in lines


def test_recordings_of_another_seed_are_left_alone(tmp_path):
    log = tmp_path / f'{Draw(1, 0).name}.json'
    log.write_text(json.dumps({'options': []}))
    for seed in 1, 2:
        done = benchmark('record', tmp_path, '--count', 1, '--seed', seed)
        assert done.returncode == 1 and 'use an empty folder' in done.stderr and list(tmp_path.iterdir()) == [log]


@needs_whole_lab
def test_lab_recording_is_scored(tmp_path):
    assert benchmark('record', tmp_path, '--count', 1).returncode == 0
    scored = benchmark('score', tmp_path).stdout
    assert scored.startswith('1 recordings.') and 'and 0 at neither' in scored
