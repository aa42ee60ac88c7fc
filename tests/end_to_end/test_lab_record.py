"""`rdmascope record`: two programs on real Linux, and the faults between them."""
import os
import signal
import subprocess

import pytest

from live import Background, needs_whole_lab, qemus
from support import CAPTURES, OWN, PROGRAM, fields, read_pcap, refusal, report, run

IDLE = ['--server', 'true', '--client', 'true']
WRITE_MIDDLE = 7
RECORDED = [row.values[0]['path'].stem for row in OWN if row.id.startswith('rxe/')]


def test_linux_recovers_from_a_fault_that_lies_between_the_two_taps(tmp_path):
    before, after, guests = tmp_path / 'before.pcap', tmp_path / 'after.pcapng', qemus()
    result = report('record', before, '--tap', 'before', '--other-tap', after, '--only-rdma',
                    '--server', 'sleep 1; rping -s -V -S 3000; exit 3',
                    '--client', 'rping -c -v -V -C 2 -S 3000 -a 192.0.2.1',
                    '--drop', f'bth.opcode={WRITE_MIDDLE},nth:1', '--mark-ecn', '4-5')
    assert qemus() == guests and sorted(tmp_path.iterdir()) == [after, before]
    assert (result['ending'], result['server']['exit_status'], result['client']['exit_status']) == ('finished', 3, 0)
    assert 'ping data: rdma-ping-1' in result['client']['output'] and 'Linux ' in result['server']['kernel']
    assert {edit['edit'].split()[0]: edit['packets'] for edit in result['edits']} == {'--drop': 1, '--mark-ecn': 2}

    sent, delivered = (fields(path, 'infiniband.bth.opcode', 'ip.dsfield.ecn') for path in (before, after))
    assert [(it['tap'], it['frames'], it['rdma_packets']) for it in result['captures']] == [
        ('before', len(sent), len(sent)), ('after', len(sent) - 1, len(delivered))]
    assert [sum(int(opcode) == WRITE_MIDDLE for opcode, _ in frames) for frames in (sent, delivered)] == [3, 2]
    assert [sum(ecn == '3' for _, ecn in frames) for frames in (sent, delivered)] == [0, 2]
    assert [connection['verdict'] for connection in report('check', before)['connections']] == ['recovered']


@pytest.mark.parametrize('arguments, cause', [
    (['--server', 'true'], '--client is required'),
    (['--server', ' ', '--client', 'true'], '--server needs a command'),
    (['--server', 'true', '--client', 'no-such-program'], 'client: there is no program no-such-program'),
    ([*IDLE, '--server-kernel', '/nowhere'], "server: there is no kernel '/nowhere'"),
    ([*IDLE, '--client-address', '192.0.2.1'], 'both have the address 192.0.2.1'),
    ([*IDLE, '--client-address', 'lid:1'], "needs a host's IP address"),
    ([*IDLE, '--other-tap', './out.pcap'], 'a file of its own'),
    ([*IDLE, '--other-tap', '-'], 'needs a file'),
    ([*IDLE, '--other-tap', 'nowhere/other.pcap'], 'cannot write nowhere/other.pcap'),
    ([*IDLE, '--kernel', 'out.pcap'], 'would overwrite an input'),
    (['--server', 'true', '--client', 'wc <out.pcap'], 'would overwrite an input'),
    ([*IDLE, '--cut', 'nth:0'], 'start at 1')])
def test_what_cannot_be_recorded_is_refused_and_touches_no_file(arguments, cause, tmp_path):
    (tmp_path / 'out.pcap').write_text('older')
    assert cause in refusal('record', 'out.pcap', '--force', *arguments, cwd=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [('out.pcap', 'older')]


def test_every_capture_of_two_guests_has_a_recipe():
    done = run(CAPTURES / 'record', 'no-such-capture')
    assert done.returncode == 2 and sorted(done.stderr.split('there are: ')[1].split()) == sorted(RECORDED)


def test_the_recipes_do_not_replace_the_captures():
    done = run(CAPTURES / 'record', '--into', CAPTURES / 'rxe', 'rping-ipv4')
    assert done.returncode == 2 and 'name another folder' in done.stderr


def test_a_recording_is_held_to_its_row():
    def departures(row, capture):
        done = run(CAPTURES / 'hold-to-index', PROGRAM, f'rxe/{row}.pcap', CAPTURES / f'rxe/{capture}.pcap')
        return done.returncode, done.stdout

    assert departures('fault-bit-flip', 'fault-bit-flip') == (0, '')
    assert departures('fault-bit-flip', 'rping-ipv4') == (
        1, 'the verdict is healthy, not recovered; no finding icrc-mismatch; no finding sequence-nak')
    assert 'error icrc-mismatch at frame 27' in departures('fault-ack-lost', 'fault-bit-flip')[1]


@needs_whole_lab
@pytest.mark.parametrize('name', RECORDED)
def test_a_recipe_makes_its_capture_again(name, tmp_path):
    if name == 'flush' and 'CMAKE_PREFIX_PATH' not in os.environ:
        pytest.skip("FLUSH takes a newer rdma-core than Debian 12's; see captures/README.md")
    done = subprocess.run([CAPTURES / 'record', '--into', tmp_path, name], capture_output=True, text=True,
                          timeout=600)
    assert done.returncode == 0 and done.stdout.startswith(f'ok      {name}'), done.stdout + done.stderr


@needs_whole_lab
def test_ctrl_c_keeps_what_has_crossed_and_stops_the_guests(tmp_path):
    guests, capture = qemus(), tmp_path / 'out.pcap'
    with Background(PROGRAM, 'record', capture, '--server', 'rping -s',
                    '--client', 'rping -c -v -a 192.0.2.1') as recording:
        recording.line_with('client | ping data: rdma-ping-3')
        assert recording.stop(signal.SIGINT) == 2 and recording.lines[-1] == 'rdmascope: interrupted'
    assert qemus() == guests and list(tmp_path.iterdir()) == [capture] and len(read_pcap(capture)) > 30


@needs_whole_lab
def test_a_client_that_never_ends_runs_out_of_time(tmp_path):
    result = report('record', tmp_path / 'out.pcap', '--server', 'true', '--client', 'sleep 999', '--duration', 2)
    assert (result['ending'], result['client']['exit_status']) == ('out-of-time', None)


@needs_whole_lab
def test_a_panic_ends_the_recording(tmp_path):
    result = report('record', tmp_path / 'out.pcap', '--server', 'true', '--client', 'echo c >/proc/sysrq-trigger')
    assert result['ending'] == 'crashed' and result['server']['kernel_report'] is None
    assert 'sysrq triggered crash' in result['client']['kernel_report']['headline']
