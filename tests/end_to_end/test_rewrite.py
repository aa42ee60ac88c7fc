"""tshark says what `rewrite` has changed, and zlib that the ICRCs are right."""
import shutil

import pytest

from support import (BIT_FLIP, CAPTURES, LOST_WRITE, RPING, SHARED, fields, in_vxlan, needs_shared,
                     rdmascope, read_pcap, refusal, report, resealed, tool, write_pcap)


@pytest.fixture
def rewrite(tmp_path):
    def run(capture, *edits, name='out.pcap'):
        done = rdmascope('rewrite', capture, tmp_path / name, '--force', *edits)
        assert done.returncode == 0, done.stderr
        return tmp_path / name
    return run


def judgement(capture, *options):
    checked = report('check', capture, *options)
    return ([(it['verdict'], it['packets']) for it in checked['connections']],
            sorted((it['rule'], it['severity']) for it in checked['findings']))


def is_sealed(capture):
    frames = [frame for _, frame in read_pcap(capture) if frame[36:38] == b'\x12\xb7']
    return frames != [] and all(resealed(frame) == frame for frame in frames)


def test_without_edits_the_records_stay(rewrite):
    assert read_pcap(rewrite(BIT_FLIP)) == read_pcap(BIT_FLIP)


def test_mappings_reach_into_cm_messages(rewrite):
    columns = ('infiniband.cm.req.localqpn', 'infiniband.cm.rep.localqpn', 'infiniband.cm.rep.startpsn',
               'infiniband.cm.req.prim_remotegid_ipv4', 'infiniband.cm.req.ip_cm.dip4', 'ip.dst')
    first_psn = fields(RPING, *columns)[1][2]
    out = rewrite(RPING, '--map-address', '192.0.2.1=10.9.8.7', '--map-qpn', '192.0.2.2/0x11=0xabc',
                  '--map-psn', f'192.0.2.2/{first_psn}=0xfffffe')
    req, rep = fields(out, *columns)[:2]
    assert (int(req[0], 0), req[3:], int(rep[1], 0), int(rep[2], 0)) == (0xABC, ['10.9.8.7'] * 3, 0x11, 0xFFFFFE)
    assert is_sealed(out) and judgement(out) == judgement(RPING)
    assert report('replay', out)['outcome'] == 'matched'


def test_a_udp_checksum_follows_the_edit(rewrite, tmp_path):
    def udp_checksum(capture):
        checking = ['-o', 'udp.check_checksum:TRUE']
        return fields(capture, 'udp.checksum_calculated', 'udp.checksum.status', options=checking)[0]

    def with_checksum(value):
        return rewrite(RPING, '--set', f'udp.checksum={value}@1', name='in.pcap')

    right = with_checksum(udp_checksum(with_checksum(1))[0])
    assert udp_checksum(rewrite(right, '--anonymise', '--map-qpn', '0x11=9', '--mark-ecn', 1))[1] == '1'


def test_anonymising_puts_a_blank_tunnel_in_place_of_the_real_one(rewrite, tmp_path):
    tunnelled = write_pcap(tmp_path / 'in.pcap', [(time, in_vxlan(frame)) for time, frame in read_pcap(RPING)])
    anonymised = read_pcap(rewrite(tunnelled, '--anonymise'))
    assert [(time, frame[50:]) for time, frame in anonymised] == read_pcap(rewrite(RPING, '--anonymise', name='b.pcap'))
    assert {(frame[:12], frame[26:34], frame[46:49]) for _, frame in anonymised} == {(bytes(12), bytes(8), b'\0\0\1')}


@needs_shared
def test_every_reframed_shape_stays_valid(rewrite, tmp_path):
    tool('/usr/bin/python3', SHARED / 'tools/reframe', LOST_WRITE, tmp_path / 'shapes')
    for shape in (tmp_path / 'shapes').iterdir():
        out = rewrite(shape, '--map-qpn', '0x2e=0x777', '--map-psn', '6313041=3', name='out.pcapng')
        assert judgement(out) == judgement(shape), shape.name
        assert 0x777 in [end['qpn'] for end in report('check', out)['connections'][0]['ends']], shape.name


def test_fields_are_set_on_the_chosen_packets(rewrite):
    out = rewrite(RPING, '--set', 'bth.resv6a=0x10@4,10-11', '--set', 'RETH.R_Key=0x42', '--set', 'ipv4.ttl=9@50-',
                  '--mark-ecn', 'bth.opcode=17,every:2')
    assert is_sealed(out)
    assert [number for number, (_, frame) in enumerate(read_pcap(out), 1) if frame[46] == 0x10] == [4, 10, 11]
    frames = fields(out, 'infiniband.reth.r_key', 'ip.ttl', 'infiniband.bth.opcode', 'ip.dsfield.ecn')
    assert {int(key, 0) for key, *_ in frames if key} == {0x42} and [it[1] for it in frames[48:50]] == ['64', '9']
    assert [ecn for *_, opcode, ecn in frames if opcode == '17'][:4] == ['0', '3', '0', '3']


def test_packets_are_dropped_duplicated_and_delayed(rewrite):
    records = read_pcap(RPING)
    out = read_pcap(rewrite(RPING, '--drop', 2, '--duplicate', 3, '--delay', '10@1'))
    assert out == [records[2], (records[2][0] + 1, records[2][1]), *records[3:], (records[0][0] + 10**7, records[0][1])]


def test_a_wrong_icrc_stays_until_it_is_repaired(rewrite):
    def wrong(capture):
        return [it['frame'] for it in report('check', capture)['findings'] if it['rule'] == 'icrc-mismatch']

    assert wrong(rewrite(BIT_FLIP, '--map-address', '192.0.2.1=10.0.0.1', '--corrupt', 20)) == [20, 27]
    assert is_sealed(rewrite(BIT_FLIP, '--repair-icrc'))


def test_a_cut_capture_keeps_its_lengths_and_nanoseconds(rewrite, tmp_path):
    tool('editcap', '-s', 100, '-t', '0.000000123', '-F', 'nsecpcap', RPING, tmp_path / 'cut.pcap')
    columns = 'frame.time_epoch', 'frame.len', 'frame.cap_len'
    for name in 'out.pcap', 'out.pcapng':
        assert fields(rewrite(tmp_path / 'cut.pcap', '--anonymise', name=name), *columns) == fields(
            tmp_path / 'cut.pcap', *columns)


@pytest.mark.parametrize('fault, got', [
    (['--drop', 21], 'NAK (PSN sequence error), PSN +1'), (['--corrupt', 21], 'NAK (PSN sequence error), PSN +1'),
    (['--delay', '1@21'], 'NAK (PSN sequence error), PSN +1'),
    (['--set', 'reth.r-key=1@20'], 'NAK (remote access error), PSN +0')])
def test_a_replay_takes_faults_on_the_way_out(fault, got):
    assert report('replay', LOST_WRITE, *fault)['divergences'][0]['got'] == got


def test_a_replay_takes_harmless_edits_and_mappings(tmp_path):
    result = report('replay', RPING, '--duplicate', 4, '--mark-ecn', 'all', '--map-address', '192.0.2.2=10.0.0.2',
                    '--record', tmp_path / 'live.pcap')
    assert (result['outcome'], result['sent'], result['as']) == ('matched', 28, '10.0.0.2')
    assert fields(tmp_path / 'live.pcap', 'ip.src', 'ip.dsfield.ecn').count(['10.0.0.2', '3']) == 28


def test_an_edit_that_finds_nothing_is_told(tmp_path):
    done = rdmascope('rewrite', RPING, tmp_path / 'out.pcap', '--drop', 999, '--map-address', '10.0.0.1=10.0.0.2')
    assert '--drop 999 matched no packet' in done.stderr and 'has the address 10.0.0.1' in done.stderr
    assert 'bth.destination-qp' in rdmascope('rewrite', '--list-fields').stdout


@pytest.mark.parametrize('edits, cause', [
    (['--set', 'bth.colour=1'], '--list-fields'), (['--set', 'bth.resv6a=64'], 'fits the 6 bits'),
    (['--drop', '9-3'], 'ends before'), (['--drop', 'every:0'], 'start at 1'), (['--delay', 'soon@3'], 'seconds'),
    (['--map-address', '192.0.2.1=fd00::1'], 'of the same kind'), (['--map-qpn', '17'], 'OLD=NEW')])
def test_a_wrong_edit_is_refused_with_the_reason(edits, cause, tmp_path):
    assert cause in refusal('rewrite', RPING, tmp_path / 'out.pcap', *edits) and list(tmp_path.iterdir()) == []


def test_neither_the_input_nor_an_earlier_output_is_lost(tmp_path):
    capture = shutil.copy(RPING, tmp_path / 'in.pcap')
    assert 'overwrite the input' in refusal('rewrite', capture, capture)
    no_rdma = write_pcap(tmp_path / 'none.pcap', [(0, bytes(60))])
    assert 'no RDMA' in refusal('rewrite', no_rdma, capture, '--force')
    assert 'not a capture' in refusal('rewrite', CAPTURES / 'index.tsv', capture, '--force')
    assert capture.read_bytes() == RPING.read_bytes() and sorted(tmp_path.iterdir()) == [capture, no_rdma]


def test_nth_counts_only_the_packets_that_meet_the_rest(rewrite):
    acknowledgements = [at for at, (opcode,) in enumerate(fields(RPING, 'infiniband.bth.opcode')) if opcode == '17']
    dropped = [acknowledgements[place - 1] for place in (2, 4, 5)]
    assert read_pcap(rewrite(RPING, '--drop', 'nth:2,bth.opcode=17,nth:4-5')) == [
        record for at, record in enumerate(read_pcap(RPING)) if at not in dropped]


def test_a_cut_link_carries_no_frame_of_any_kind(rewrite):
    assert read_pcap(rewrite(LOST_WRITE, '--cut', 'bth.opcode=7,nth:3')) == read_pcap(LOST_WRITE)[:26]


def test_packets_are_chosen_by_their_ip_length(rewrite):
    lengths = [int(length) for length, in fields(RPING, 'ip.len') if length]
    for limit in max(lengths), max(lengths) - 1, 400:
        kept = [int(length) for length, in fields(rewrite(RPING, '--drop', f'longer:{limit}'), 'ip.len') if length]
        assert kept == [length for length in lengths if length <= limit]
