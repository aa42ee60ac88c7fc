"""`shrink` against the built-in endpoint."""
import pytest

from poisoned import poisoned, short_write
from support import CAPTURES, RPING, fields, rdmascope, read_pcap, refusal, report


@pytest.fixture
def trace(tmp_path):
    return poisoned(tmp_path / 'long.pcap', short_write)


def test_a_divergence_shrinks_to_its_message_without_the_middles(trace, tmp_path):
    small = tmp_path / 'small.pcap'
    result = report('shrink', trace, small)
    assert result['packets_before'] > 1000 and result['minimal'] and result['replays'] < 60
    assert result['symptom'] == 'expected ACK, got NAK (invalid request)' and result['confirmations'] == 3
    packets = fields(small, 'infiniband.bth.opcode', 'infiniband.bth.psn', 'infiniband.reth.dmalen')
    first = int(packets[0][1])
    assert packets == [['6', str(first), '1088'], ['8', str(first + 1), ''], ['17', str(first + 1), '']]
    assert [it['rule'] for it in report('check', small)['findings'] if it['severity'] != 'note'] == ['write-length']
    assert b'secret' not in small.read_bytes()

    assert report('replay', small)['outcome'] == 'diverged'
    probe, = report('probe', tmp_path / 'small.probe', '--captures', tmp_path)['probes']
    assert probe['results'][0]['got'].startswith('NAK (invalid request)') and result['probe_outcome'] == 'fail'


def test_a_refusal_that_the_trace_has_too(tmp_path):
    trace = poisoned(tmp_path / 'long.pcap', lambda it: it.write(short_by=8, syndrome=0x61), ends_its_connection=True)
    result = report('shrink', trace, tmp_path / 'small.pcapng')
    assert (result['kind'], result['packets'], result['probe_outcome']) == ('refusal', 3, 'pass')


def test_the_fault_that_was_refused_is_not_cut_away(tmp_path):
    report('shrink', CAPTURES / 'probes/first-inside-message.pcap', tmp_path / 'small.pcap')
    assert fields(tmp_path / 'small.pcap', 'infiniband.bth.opcode') == [['0'], ['0'], ['17']]


def test_a_read_that_stays_keeps_its_responses(tmp_path):
    edited = tmp_path / 'edited.pcap'
    rdmascope('rewrite', CAPTURES / 'rxe/read-no-cm.pcap', edited, '--set', 'bth.opcode=1@bth.opcode=12,nth:3')
    assert 'fails at line' in (text := rdmascope('shrink', edited, tmp_path / 'small.pcap').stdout)
    assert 'with NAK (invalid request)' in text


def test_cm_goes_when_the_fault_does_not_need_it(tmp_path):
    edited = tmp_path / 'edited.pcap'
    rdmascope('rewrite', CAPTURES / 'rxe/write-cm.pcap', edited, '--set', 'reth.dma-length=2400@55')
    result = report('shrink', edited, tmp_path / 'small.pcap')
    assert result['packets'] <= 4 and ['100'] not in fields(tmp_path / 'small.pcap', 'infiniband.bth.opcode')


def test_a_search_that_is_cut_short_saves_what_it_has(trace, tmp_path):
    result = report('shrink', trace, tmp_path / 'small.pcap', '--max-replays', 5)
    assert (result['replays'], result['minimal'], result['confirmations']) == (5, False, 3)
    assert 3 < len(read_pcap(tmp_path / 'small.pcap')) == result['packets'] < result['packets_before']


def test_what_cannot_be_shrunk_is_refused_and_leaves_nothing(trace, tmp_path):
    out = tmp_path / 'small.pcap'
    assert 'causes no crash, divergence or refusal' in refusal('shrink', RPING, out)
    assert 'causes no crash,' in refusal('shrink', trace, out, '--keep', 'crash')
    assert 'would overwrite the input' in refusal('shrink', trace, trace)
    assert 'would overwrite the input' in refusal('shrink', trace, out, '--probe', trace)
    assert 'cannot both be' in refusal('shrink', trace, tmp_path / 'small.probe')
    assert 'cannot write' in refusal('shrink', trace, tmp_path / 'no/small.pcap')
    assert 'cannot both be' in refusal('shrink', trace, out, '--probe', f'{tmp_path}/./small.pcap')
    assert list(tmp_path.iterdir()) == [trace]
    out.with_suffix('.probe').write_text('edited')
    assert 'is there already' in refusal('shrink', trace, out) and out.with_suffix('.probe').read_text() == 'edited'
