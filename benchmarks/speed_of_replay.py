"""The rows of speed.py for `replay`."""
import json
import sys
from pathlib import Path

from bench import MILLION, PROGRAM, Bench, Command, Failure, Run, run, show, show_memory, show_ratio, tshark, veth_pair
from lab_speed import lab_times


def frames_at_far_end(inside: Command) -> int:
    counters = dict(line.split(':') for line in run([*inside, 'cat', '/proc/net/dev']).output.splitlines()[2:])
    return next(int(numbers.split()[1]) for name, numbers in counters.items() if name.strip() == 'far')


def measure_raw_replay(bench: Bench) -> None:
    """A replay concerns two hosts, and sends one's packets. tcpreplay gets a capture of just those."""
    with veth_pair() as inside:
        replay: Command = [
            *inside, PROGRAM, 'replay', bench.capture('--host-pairs', 1), '--raw', '--to', 'iface:near',
            '--address', '198.51.100.2', '--peer', '198.51.100.1', '--peer-mac', '02:00:00:00:00:01',
            '--format', 'json']
        sent = json.loads(run(replay).output)['sent']
        requests = bench.capture('--host-pairs', 1, '--unanswered', '--packets', sent)
        ours, theirs, kernel = bench.best(
            replay, [*inside, 'tcpreplay', '-q', '-t', '-i', 'near', requests],
            [*inside, sys.executable, Path(__file__).with_name('send_only.py'), requests, sent])
        arrived, expected = frames_at_far_end(inside), sent * (1 + 3 * bench.runs)
    if arrived < expected:
        raise Failure(f'only {arrived} of {expected} frames crossed the veth pair')
    show_ratio(f'replay --raw, {sent:,} frames', ours, theirs, 'tcpreplay -t', 1.5)
    show_ratio('  only the system calls that send', kernel, theirs, 'tcpreplay -t')


def into_builtin(capture: Path) -> Command:
    return [PROGRAM, 'replay', capture, '--format', 'json']


def require_match(replay: Run) -> Run:
    if '"outcome":"matched"' not in replay.output:
        raise Failure('the replay has not matched')
    return replay


def measure_replay(bench: Bench) -> None:
    capture = bench.capture('--host-pairs', 1)
    ours, reverse, theirs = bench.best(into_builtin(capture), [*into_builtin(capture), '--as', '192.0.2.1'],
                                       tshark(capture))
    show_ratio('replay, built-in endpoint', require_match(ours), theirs, 'tshark', 4)
    show_ratio('  the endpoint as the requester', require_match(reverse), theirs, 'tshark')


def measure_replay_memory(bench: Bench) -> None:
    for millions in 1, 10:
        capture = bench.capture('--host-pairs', 1, '--packets', millions * MILLION)
        replay = require_match(run(into_builtin(capture)))
        capture.unlink()
        show_memory(f'replay, {millions} million packets', replay.resident, 128, f'{replay.seconds:.1f} s')


def measure_lab(bench: Bench) -> None:
    times = lab_times(bench.runs)
    share = times.warm / times.cold
    show('replay --to rxe', f'{times.warm:.2f} s warm, {times.cold:.2f} s with a boot', f'{share:.0%}', 'at most 25%',
         share <= 0.25)
