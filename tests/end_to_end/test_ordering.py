"""What is no loss, to check and to compare."""
import os
import struct

import pytest

from support import PROGRAM, ROOT, SHARED, needs_shared, rdmascope, report, roce, run, write_pcap

SEND_ONLY, ACKNOWLEDGE = 4, 17


def ack(source, destination, psn):
    return roce(source, destination, ACKNOWLEDGE, 0x11, psn, struct.pack('>I', 0x1F000001 + psn))


def exchanges(start, client=1, server=2, count=5, interval=100):
    """SENDs from PSN 0 on, each with its ACK."""
    return [record for psn in range(count) for record in [
        (start + psn * interval, roce(client, server, SEND_ONLY, 0x22, psn)),
        (start + psn * interval + 10, ack(server, client, psn))]]


def retries(client, server):
    return [(2000 + number * 67_000, roce(client, server, SEND_ONLY, 0x22, 1003)) for number in range(8)]


@needs_shared
@pytest.mark.parametrize('group', ['inputs', 'ordering', 'verdicts', 'causes', 'exact'])
def test_the_shared_cases_get_their_results(group):
    done = run(SHARED / 'tools/grade', group, cwd=ROOT, env={**os.environ, 'RDMASCOPE': str(PROGRAM)})
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_report_gives_the_depth_of_reordering_and_the_vlan(tmp_path):
    frames = [roce(1, 2, SEND_ONLY, 0x22, psn) for psn in (0, 2, 3, 4, 1)]
    frames.append(ack(2, 1, 4))
    capture = write_pcap(tmp_path / 'a', enumerate(it[:12] + b'\x81\0\0\x07' + it[12:] for it in frames))
    connection, = report('check', capture)['connections']
    sent = connection['directions'][0]
    assert (connection['verdict'], sent['reordered'], sent['reordering_depth'], sent['vlan']) == ('healthy', 1, 3, 7)


def test_compare_takes_a_restart_with_the_same_psns_for_no_loss(tmp_path):
    first = write_pcap(tmp_path / 'a', exchanges(0) + exchanges(5_000_000, count=4))
    second = write_pcap(tmp_path / 'b', exchanges(5_000_000, count=4))
    assert rdmascope('compare', first, second).returncode == 0
    directions = report('compare', first, second)['directions']
    assert [(it['matched'], it['not_compared']) for it in directions] == [(4, 5)] * 2


@pytest.mark.parametrize('server, lost, unshared', [(2, [8], []), (9, [], [True])], ids=['same-path', 'unknown-path'])
def test_compare_reports_a_host_whose_every_try_vanishes(tmp_path, server, lost, unshared):
    healthy = exchanges(0, count=10, interval=100_000)
    first = write_pcap(tmp_path / 'a', sorted(healthy + retries(3, server)))
    second = write_pcap(tmp_path / 'b', healthy)
    for captures in (first, second), (second, first):
        assert rdmascope('compare', *captures).returncode == 1
        result = report('compare', *captures)
        assert [len(it['lost']) for it in result['directions'] if it['lost']] == lost
        assert [it['unanswered'] for it in result['unshared']] == unshared


def test_compare_does_not_blame_healthy_traffic_on_another_path(tmp_path):
    first = write_pcap(tmp_path / 'a', sorted(exchanges(0) + exchanges(50, client=3)))
    assert rdmascope('compare', first, write_pcap(tmp_path / 'b', exchanges(0))).returncode == 0
