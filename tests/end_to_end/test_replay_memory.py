"""The memory of a replay follows its connections and what is in flight, and not the length of the trace."""
import json
import struct

import pytest

from support import PROGRAM, ROOT, roce, run, tool, write_pcap

MIB = 1 << 20
SEND_FIRST, SEND_LAST, WRITE_ONLY, ACKNOWLEDGE = 0, 2, 10, 17


def resident_in_replay(capture, *options):
    done = run('time', '-qf', '%M', PROGRAM, 'replay', capture, '--format', 'json', *options)
    assert json.loads(done.stdout)['outcome'] == 'matched'
    return int(done.stderr.split()[-1]) * 1024


@pytest.mark.parametrize('side', ['192.0.2.101', '192.0.2.1'])
def test_memory_is_level_however_long_the_trace_is(side, tmp_path):
    def resident(packets):
        tool(ROOT / 'build/bin/generate_traffic', tmp_path / 'a.pcap', '--packets', packets, '--host-pairs', 1,
             '--write-size', 8, '--connections', 10)
        return resident_in_replay(tmp_path / 'a.pcap', '--as', side)

    assert resident(900_000) < resident(300_000) + 8 * MIB


def trace_with_slow_qps(slow_qps):
    """A busy QP writes 64 MiB. Meanwhile, each slow QP begins a SEND, and ends it only after all that."""
    def request(qp, opcode, psn, rest):
        return roce(1, 2, opcode, 0x1000 + qp, qp * 4000 + psn, rest, port=0xC000 + qp)

    def ack(qp, psn):
        return roce(2, 1, ACKNOWLEDGE, 0x5000 + qp, qp * 4000 + psn, bytes([31, 0, 0, 1]), port=0xC000 + qp)

    busy, write = 4000, struct.pack('>QII', 0x10000, 7, 4096) + bytes(4096)
    for qp in range(2048):
        yield from (request(busy, WRITE_ONLY, 8 * qp + step, write) for step in range(8))
        yield ack(busy, 8 * qp + 7)
        if qp < slow_qps:
            yield request(qp, SEND_FIRST, 0, bytes(256))
    for qp in range(slow_qps):
        yield from (request(qp, SEND_LAST, 1, bytes(4)), ack(qp, 1))


def test_a_packet_that_waits_for_long_keeps_no_other_packets_in_memory(tmp_path):
    few, many = (resident_in_replay(write_pcap(tmp_path / 'a.pcap', enumerate(trace_with_slow_qps(slow_qps))))
                 for slow_qps in (1, 2048))
    assert many < few + 32 * MIB
