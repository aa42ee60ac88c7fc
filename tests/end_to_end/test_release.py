"""Connections that have ended or are idle give their memory back, and the report stays the same."""
import csv
import gzip
import json
import resource
import struct
import sys
from collections import Counter

import pytest

from live import wire
from support import (CAPTURES, ETHERNET, OWN, PROGRAM, ROOT, RPING, SHARED, rdmascope, read_pcap, refusal, report, roce,
                     table, tool, write_pcap)

sys.path.insert(0, str(ROOT / 'benchmarks'))
import fabric  # noqa: E402
from comings_and_goings import soak  # noqa: E402

GENERATOR = ROOT / 'build/bin/generate_traffic'
MIB = 1 << 20
FEW = ['--keep-connections', 10]
CONNECTIONS = 600


@pytest.fixture(scope='module')
def short(tmp_path_factory):
    """Every tenth connection loses its packet. A millisecond lies between the frames, so most have long ended."""
    path = tmp_path_factory.mktemp('release') / 'short.pcap'
    tool(GENERATOR, path, '--short-connections', CONNECTIONS, '--cm', '--lose-every', 10)
    return write_pcap(path, [(at * 1000, frame) for at, (_, frame) in enumerate(read_pcap(path))])


def in_any_order(value):
    if isinstance(value, dict):
        return {key: in_any_order(it) for key, it in value.items()}
    return sorted(map(in_any_order, value), key=json.dumps) if isinstance(value, list) else value


def released_and_kept(capture, *options):
    """Without the lists that only give examples."""
    results = [report('check', capture, *options, *keeping) for keeping in (FEW, [])]
    for result in results:
        assert result['connections'] != []
        for cause in result['root_causes']:
            del cause['frames']
        for measurement in result.get('measurements', []):
            measurement.pop('connections', None)
    return [in_any_order(it) for it in results]


@pytest.mark.parametrize('options', [[], ['--group-by', 'host'], ['--series', 'host'], ['--address', '192.0.2.2'],
                                     ['--rule', 'sequence-nak']], ids=str)
def test_json_holds_the_same(short, options):
    released, kept = released_and_kept(short, *options)
    assert released == kept


@pytest.mark.parametrize('options', [['--connection', 409], ['--from', 2, '--until', 3, '--window']], ids=str)
def test_a_selection_keeps_its_connections_and_their_root_causes(short, options):
    released, kept = results = released_and_kept(short, *options)
    for result in results:
        result['root_causes'] = {(it['id'], it['culprit']) for it in result['root_causes']}
    assert released == kept and kept['root_causes']


def test_a_series_by_connection_counts_each_packet_once(short):
    released, kept = (Counter(row['group'] for row in result['intervals'] for _ in range(row['packets']))
                      for result in released_and_kept(short, '--series', 'connection'))
    assert released == kept and len(kept) == CONNECTIONS


def test_csv_has_one_heading_and_a_row_for_each_connection(short):
    released, kept = (rdmascope('check', short, '--format', 'csv', *it).stdout.splitlines() for it in (FEW, []))
    assert sorted(released) == sorted(kept)
    assert len(list(csv.DictReader(released))) == CONNECTIONS


def test_text_counts_and_shows_the_released_connections(short):
    released, kept = (rdmascope('check', short, *it).stdout.split('600 connections: ')[1] for it in (FEW, []))
    assert released == kept
    assert released.startswith('60 recovered, 540 healthy')


def test_merge_reads_a_result_with_released_connections(short, tmp_path):
    (tmp_path / 'node.json').write_text(json.dumps(report('check', short, *FEW)))
    merged = report('merge', tmp_path / 'node.json')
    assert len(merged['connections']) == CONNECTIONS
    assert sum(len(it['connections']) for it in merged['root_causes']) == CONNECTIONS // 10


def conclusions(result):
    causes = [(it['id'], it['culprit'], it['certainty']) for it in result['root_causes']]
    # A flow whose peer is found late leaves an empty connection behind, unless a release has paired it before.
    verdicts = sorted((it['first_frame'], it['verdict']) for it in result['connections'] if it['packets'] > 0)
    return {'causes': causes, 'verdicts': verdicts,
            'amounts': [(it['connection_count'], it['time_lost']) for it in result['root_causes']],
            'findings': sorted((it['frame'], it['rule'], it['severity']) for it in result['findings'])}


def with_later_traffic(path, longer):
    """An hour later other hosts begin to talk, which is when the old connections are released."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == '.gz' else path.read_bytes()
    if data[2:4] != b'\xb2\xa1' or struct.unpack_from('<I', data, 20)[0] != ETHERNET:
        return None
    longer.write_bytes(data)
    later = read_pcap(longer)[-1][0] + 3600 * 10**6
    records = [(later + qpn, frame) for qpn in range(2, 42)
               for frame in (roce(201, 202, 4, qpn, qpn << 16), roce(202, 201, 17, qpn, qpn << 16, b'\x1f\0\0\1'))]
    longer.write_bytes(data + write_pcap(longer, records).read_bytes()[24:])
    return longer


STACKS = [pytest.param({'path': path, 'options': []}, id=f'{path.parent.name}/{path.name}')
          for path in sorted(CAPTURES.glob('st*/*.pcap.gz'))]
CASES = [it for group in ('causes/', 'verdicts/') for it in table(SHARED / 'cases/expected.tsv', group)]


def expect_the_same_conclusions(capture, *options):
    released, kept = (conclusions(json.loads(rdmascope('check', capture, '--format', 'json', *it).stdout))
                      for it in ([*options, '--keep-connections', 1], options))
    if any(rule == 'limit-reached' for _, rule, _ in released['findings']):
        # An idle connection has continued, and is listed again.
        assert released['causes'] == kept['causes']
    else:
        assert released == kept
    return [cause for cause, _, _ in released['causes']]


@pytest.mark.parametrize('row', OWN + STACKS + CASES)
def test_a_real_capture_that_is_released_keeps_its_conclusions(row, tmp_path):
    longer = with_later_traffic(row['path'], tmp_path / 'longer')
    if not longer:
        pytest.skip('only a pcap file of Ethernet frames can be made longer')
    expect_the_same_conclusions(longer, *row['options'])


@pytest.mark.parametrize('fault', [fault for fault, cause in fabric.FAULTS.items() if cause])
def test_a_fabric_that_is_released_keeps_its_culprit(fault, tmp_path):
    capture = fabric.draw(fault, 3).capture.write(tmp_path / 'fabric.pcap')
    assert fabric.FAULTS[fault] in expect_the_same_conclusions(with_later_traffic(capture, tmp_path / 'longer'))


@pytest.mark.parametrize('traffic', [[], ['--cm']], ids=str)
def test_more_connections_than_fit_in_memory_each_get_a_verdict(traffic, tmp_path):
    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (160 * MIB, 160 * MIB))
    tool(GENERATOR, tmp_path / 'many.pcap', '--short-connections', 120_000, *traffic)
    done = rdmascope('check', tmp_path / 'many.pcap', '--keep-connections', 1000, preexec_fn=capped)
    (tmp_path / 'many.pcap').unlink()
    assert '120000 connections: 120000 healthy' in done.stdout, done.stderr


def test_the_memory_of_a_live_check_is_level():
    with wire('iface') as link:
        soaked = soak(link.prefix, PROGRAM, GENERATOR, 8, 4000, '--keep-connections', 4000)
    half, whole = soaked.samples[3], soaked.samples[-1]
    assert soaked.healthy == whole.connections == 32_000
    assert whole.in_memory <= 12_000
    # To keep the second half would take over 40 MiB.
    assert whole.resident - half.resident < 8 * MIB


def test_an_output_that_keeps_every_connection_refuses_the_option():
    assert 'keep every connection' in refusal('check', RPING, '--format', 'html', *FEW)
