"""The counters of rxe that a diagnosis may name, read in the guests after each kind of fault."""
import re

import pytest

from live import KERNELS, needs_whole_lab
from support import CAPTURES, report

pytestmark = needs_whole_lab

# These count the traffic, or are no counters.
NOT_ERRORS = {'sent_pkts', 'rcvd_pkts', 'rdma_sends', 'rdma_recvs', 'lifespan', 'ack_deferred'}

# The ACK timeout is half a second, so that a busy machine causes no retransmission of its own.
OPTIONS = '-F -x 1 -u 17 -n 6'
WRITES = f'ib_write_bw {OPTIONS} -s 2321 -t 1'
SHORT_WRITES = f'ib_write_bw {OPTIONS} -s 64'
READS = f'ib_read_bw {OPTIONS} -e -s 2321 -t 1'
SENDS = 'ib_send_bw -F -x 1 -u 17 -n 20 -s 64'


def alike(command):
    return command, f'{command} 192.0.2.1'


# The commands, the faults, and the counters that move at the client, which is the requester, and at the server.
CASES = {
    'no-fault': (alike(WRITES), [], set(), set()),
    'later-request-lost': (alike(WRITES), ['--drop', 'bth.opcode=7,nth:3'],
                           {'rcvd_seq_err', 'completer_retry_err'}, {'out_of_seq_request'}),
    'oldest-request-lost': (alike(WRITES), ['--drop', 'bth.opcode=6,nth:3'],
                            {'completer_retry_err'}, {'out_of_seq_request'}),
    'last-request-lost': (alike(f'{SHORT_WRITES} -t 1'), ['--drop', 'bth.opcode=10,nth:3'],
                          {'completer_retry_err'}, set()),
    'ack-lost': (alike(f'{SHORT_WRITES} -t 1'), ['--drop', 'bth.opcode=17,nth:3'],
                 {'completer_retry_err'}, {'duplicate_request'}),
    'read-response-lost': (alike(READS), ['--drop', 'bth.opcode=14,nth:3'],
                           {'completer_retry_err'}, {'duplicate_request'}),
    'receiver-not-ready': ((f'{SENDS} -r 1', f'{SENDS} -t 16 192.0.2.1'), [],
                           {'rcvd_rnr_err', 'completer_retry_err'}, {'send_rnr_err', 'out_of_seq_request'}),
    # rxe takes a retry count of 7 as no limit, so the QP never fails.
    'dead-path': ((READS, f'timeout 8 {READS} 192.0.2.1'), ['--drop', '5-'], {'completer_retry_err'}, set()),
    # The server takes its retry count from the REQ, and its first READ is never answered.
    'retries-exhausted': (('rping -s', 'rping -c -C 1 -a 192.0.2.1'),
                          ['--set', 'req.retry-count=1', '--drop', 'bth.opcode=12'],
                          set(), {'completer_retry_err', 'retry_exceeded_err'}),
}

# After an RNR NAK, it depends on timing whether a request that was accepted is sent again.
MAY_ALSO_MOVE = {'receiver-not-ready': {'duplicate_request'}}


def moved(side):
    counters = dict(re.findall(r'^(\w+):(\d+)$', side['output'], re.MULTILINE))
    assert int(counters['sent_pkts']) > 0
    return {name for name, value in counters.items() if int(value) > 0} - NOT_ERRORS


@pytest.mark.parametrize('kernel', KERNELS)
@pytest.mark.parametrize('case', CASES)
def test_these_counters_move_and_no_others(case, kernel, tmp_path):
    (server, client), faults, at_client, at_server = CASES[case]
    read = 'cd /sys/class/infiniband/rxe0/ports/1/hw_counters; grep . *'
    result = report('record', tmp_path / 'out.pcap', '--kernel', kernel, '--server', f'{server}; {read}',
                    '--client', f'{client}; {read}', *faults)
    assert moved(result['client']) == at_client
    assert moved(result['server']) - MAY_ALSO_MOVE.get(case, set()) == at_server


def test_each_counter_that_a_sample_capture_names_is_among_them():
    named = {counter['rxe'] for capture in CAPTURES.glob('rxe/*.pcap') for it in report('check', capture)['connections']
             for counter in (it['diagnosis'] or {}).get('counters', []) if counter['rxe']}
    assert named and named <= {name for *_, at_client, at_server in CASES.values() for name in at_client | at_server}
