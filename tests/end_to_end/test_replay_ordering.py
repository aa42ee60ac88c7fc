"""Traces whose packets are not in PSN order. The built-in endpoint is a go-back-N responder, and must still match."""
import random

import pytest

from support import report, roce, write_pcap

SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY, ACKNOWLEDGE = 0, 1, 2, 4, 17
SIDES = '10.0.0.1', '10.0.0.2'
from_any_psn = pytest.mark.parametrize('start', [1000, 2**24 - 2], ids=['plain', 'wrapping'])


def send(psn, opcode=SEND_ONLY, size=64):
    return roce(1, 2, opcode, 0x22, psn % 2**24, bytes([psn % 256]) * size)


def ack(psn, msn, syndrome=0x1F):
    return roce(2, 1, ACKNOWLEDGE, 0x11, psn % 2**24, bytes([syndrome]) + msn.to_bytes(3, 'big'))


def nak(psn, msn):
    return ack(psn, msn, 0x60)


def capture_of(frames, folder):
    return write_pcap(folder / 'trace.pcap', [(20 * number, frame) for number, frame in enumerate(frames)])


def replay_from_both_sides(capture):
    """Returns the report for the requester's side."""
    results = [report('replay', capture, '--as', side) for side in SIDES]
    assert [(result['outcome'], result['divergences']) for result in results] == [('matched', [])] * 2
    return results[0]


def received_lengths(result):
    assert {it['status'] for it in result['completions']} == {'success'}
    return [it['length'] for it in result['completions']]


def remark_kinds(result):
    return {remark['message'].split(':')[0] for remark in result['remarks']}


@from_any_psn
def test_the_first_two_packets_are_swapped(start, tmp_path):
    frames = [send(start + 1, SEND_MIDDLE, 1024), send(start, SEND_FIRST, 1024), send(start + 2, SEND_LAST),
              ack(start + 2, 1), send(start + 3), ack(start + 3, 2)]
    result = replay_from_both_sides(capture_of(frames, tmp_path))
    assert (result['sent'], received_lengths(result), remark_kinds(result)) == (4, [2112, 64], {'sent in PSN order'})


@from_any_psn
def test_sprayed_packets_are_sent_once_each_and_in_order(start, tmp_path):
    shuffle = random.Random(start).shuffle
    frames = []
    for end in range(100, 501, 100):
        burst = [send(start + number, size=4 * (1 + number % 200)) for number in range(end - 100, end)]
        shuffle(burst)
        frames += [*burst, ack(start + end - 1, end)]
    result = replay_from_both_sides(capture_of(frames, tmp_path))
    assert received_lengths(result) == [4 * (1 + number % 200) for number in range(500)]
    assert (result['sent'], result['refusals'], remark_kinds(result)) == (500, [], {'sent in PSN order'})


@pytest.mark.parametrize('second_start', [700_000, 0, 2**24 - 3])
def test_a_restart_on_the_same_qpns_gets_a_new_qp(second_start, tmp_path):
    records = [(began + 100 * number + delay, frame)
               for began, start in [(0, 5000), (5_000_000, second_start)] for number in range(5)
               for delay, frame in [(0, send(start + number)), (10, ack(start + number, number + 1))]]
    result = replay_from_both_sides(write_pcap(tmp_path / 'trace.pcap', records))
    assert (result['sent'], result['remarks'], received_lengths(result)) == (10, [], [64] * 10)
    assert len({it['qpn'] for it in result['completions']}) == 2


@from_any_psn
@pytest.mark.parametrize('lost', [[2], [2, 5]], ids=['one', 'two'])
@pytest.mark.parametrize('is_captured', [True, False], ids=['after-the-tap', 'before-the-tap'])
def test_selective_repeat_is_played_as_go_back_n(start, lost, is_captured, tmp_path):
    frames = [send(start + number) for number in range(8) if is_captured or number not in lost]
    for number in lost:
        frames += [nak(start + number, number), send(start + number)]
    result = replay_from_both_sides(capture_of([*frames, ack(start + 7, 8)], tmp_path))
    assert received_lengths(result) == [64] * 8 and 'added' in remark_kinds(result)


@from_any_psn
def test_reordering_is_undone_although_the_connection_also_has_a_loss(start, tmp_path):
    frames = [send(start), send(start + 2), send(start + 1), send(start + 3), ack(start + 3, 4),
              send(start + 4), send(start + 5), nak(start + 4, 4), send(start + 4), send(start + 5), ack(start + 5, 6)]
    result = replay_from_both_sides(capture_of(frames, tmp_path))
    assert received_lengths(result) == [64] * 6 and remark_kinds(result) == {'sent in PSN order', 'not sent'}
