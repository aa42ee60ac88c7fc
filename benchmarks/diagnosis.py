"""Records random faults on Linux Soft-RoCE, and counts how often 'rdmascope check' names the true root cause first."""
import argparse
import csv
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diagnosis_evidence import Capture
from diagnosis_faults import KINDS, NO_CAUSE, ROUND, Draw, is_undisturbed
from diagnosis_programs import Host

PROGRAM = Path(__file__).resolve().parent.parent / 'build/bin/rdmascope'
TRUTH = 'truth.tsv'

Row = dict[str, str]


class Failure(Exception):
    pass


class Refusal(Failure):
    """rdmascope has ended with status 2 and without a report."""


def json_from(program: Path, *arguments: str | Path) -> Any:
    """The lab finds its workload program beside rdmascope."""
    path = f'{program.parent}{os.pathsep}{os.environ["PATH"]}'
    done = subprocess.run([program, *arguments, '--format', 'json'], stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, env={**os.environ, 'PATH': path})
    if not done.stdout:
        raise Refusal(done.stderr.strip()) if done.returncode == 2 else Failure(
            f'{program} {" ".join(map(str, arguments))} ended with status {done.returncode}\n{done.stderr}')
    return json.loads(done.stdout)


def capture_of(folder: Path, draw: Draw, host: Host) -> Path:
    return folder / f'{draw.name}-at-{host}.pcap'


def record(program: Path, folder: Path, draw: Draw) -> Any:
    """Returns the report of 'rdmascope record'. A recording that the folder already has is not made again."""
    log = folder / f'{draw.name}.json'
    if not log.exists():
        report = json_from(program, 'record', capture_of(folder, draw, Host.SERVER), '--tap', 'server', '--force',
                           '--other-tap', capture_of(folder, draw, Host.CLIENT), *draw.record_options())
        if report['ending'] == 'interrupted':
            raise KeyboardInterrupt
        log.write_text(json.dumps({'options': draw.record_options(), **report}, indent=1))
    report = json.loads(log.read_text())
    if report['options'] != draw.record_options():
        raise Failure(f'{log} is from another draw; use an empty folder')
    return report


def yes_or_no(value: bool) -> str:
    return 'yes' if value else 'no'


def truth_about(folder: Path, draw: Draw, report: Any) -> list[Row]:
    """A row for each capture. It follows from the draw, the lab's report and tshark, and never from a diagnosis."""
    has_failed = report['client']['exit_status'] != 0
    has_missed = bool(report['edits']) and all(edit['packets'] == 0 for edit in report['edits'])
    captures = [Capture(capture_of(folder, draw, host), host) for host in (draw.tap, draw.tap.peer)]
    cause = NO_CAUSE if has_missed else draw.fault.cause
    if cause == NO_CAUSE:
        usable = captures if not has_failed and all(map(is_undisturbed, captures)) else []
    else:
        usable = [capture for capture in captures if draw.fault.is_shown_by(capture)]
    return [{'capture': capture_of(folder, draw, capture.host).name, 'fault': draw.kind, 'cause': cause,
             'failed': yes_or_no(has_failed), 'drawn': yes_or_no(capture.host == draw.tap),
             'shows': yes_or_no(capture in usable), 'counted': yes_or_no(capture in usable[:1]),
             'application': draw.fault.application.name, 'ip': str(draw.setting.ip_version),
             'kernel': draw.setting.kernel} for capture in captures]


def record_all(program: Path, folder: Path, seed: int, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draws = [Draw(seed, number) for number in range(count)]
    if others := {log.stem for log in folder.glob('*.json')} - {draw.name for draw in draws}:
        raise Failure(f'{folder} has other recordings, such as {min(others)}; use an empty folder')
    rows: list[Row] = []
    for draw in draws:
        rows += truth_about(folder, draw, record(program, folder, draw))
        with (folder / TRUTH).open('w') as file:
            table = csv.DictWriter(file, list(rows[0]), delimiter='\t', lineterminator='\n')
            table.writeheader()
            table.writerows(rows)
        print(f'{draw.number + 1} of {count}: {draw.kind}, {draw.fault.application.name}', flush=True)


@dataclass
class Result:
    truth: Row
    first_cause: str
    verdicts: set[str]

    def has(self, column: str) -> bool:
        return self.truth[column] == 'yes'

    def is_clean(self) -> bool:
        return self.truth['cause'] == NO_CAUSE

    def is_right(self) -> bool:
        return self.first_cause == self.truth['cause']

    def is_called_healthy(self) -> bool:
        return self.verdicts == {'healthy'}


def diagnose(program: Path, folder: Path, truth: Row) -> Result:
    try:
        report = json_from(program, 'check', (folder / truth['capture']).resolve(strict=True))
    except Refusal:
        if truth['shows'] == 'yes':
            raise
        return Result(truth, NO_CAUSE, set())  # No RDMA packet has reached this host.
    causes = report['root_causes']
    return Result(truth, causes[0]['id'] if causes else NO_CAUSE, {it['verdict'] for it in report['connections']})


def show_share(what: str, results: Sequence[Result], holds: Callable[[Result], bool]) -> None:
    count = sum(map(holds, results))
    print(f'  {what:<48}{count:>4} of {len(results):<4}{f"{count / len(results):7.1%}" if results else ""}'.rstrip())


def show_figures(results: Sequence[Result]) -> None:
    show_share('faults whose first root cause is the true one', [it for it in results if not it.is_clean()],
               Result.is_right)
    show_share('failed runs that are called healthy', [it for it in results if it.has('failed')],
               Result.is_called_healthy)
    show_share('clean runs that get a root cause', [it for it in results if it.is_clean()],
               lambda it: not it.is_right())


def score(program: Path, folder: Path) -> None:
    with (folder / TRUTH).open() as file:
        results = [diagnose(program, folder, row) for row in csv.DictReader(file, delimiter='\t')]
    counted = [it for it in results if it.has('counted')]
    recordings = sum(it.has('drawn') for it in results)
    print(f'{recordings} recordings. {sum(it.has("drawn") for it in counted)} count at the tap that was drawn, '
          f'{sum(not it.has("drawn") for it in counted)} at the other tap, and {recordings - len(counted)} at neither.')
    print('\nOne capture of each recording that counts:')
    show_figures(counted)
    print('\nThe same by fault, with the true answer:')
    for kind in KINDS:
        show_share(kind, [it for it in counted if it.truth['fault'] == kind], Result.is_right)
    print('\nAll captures that show the truth, from both taps:')
    show_figures([it for it in results if it.has('shows')])
    print('\nCaptures that cannot show the fault, and clean runs that were disturbed:')
    show_figures([it for it in results if not it.has('shows')])
    print('\nWrong answers for captures that show the truth (* counts):')
    for it in results:
        if it.has('shows') and (not it.is_right() or it.has('failed') and it.is_called_healthy()):
            print(f'{"*" if it.has("counted") else " "} {it.truth["capture"]}: {it.first_cause}, not '
                  f'{it.truth["cause"]} ({", ".join(sorted(it.verdicts))})')


def main() -> None:
    parser = argparse.ArgumentParser(prog='benchmarks/run diagnosis', description=__doc__)
    steps = parser.add_subparsers(dest='step', required=True)
    recording = steps.add_parser('record', help=f'record faults into FOLDER, and write their truth to {TRUTH}')
    recording.add_argument('--seed', type=int, default=1, help='decides every draw (default: 1)')
    recording.add_argument('--count', type=int, default=5 * len(ROUND),
                           help=f'each round of {len(ROUND)} recordings has every fault (default: %(default)s)')
    scoring = steps.add_parser('score', help="compare the answers of 'rdmascope check' with that truth")
    for step in recording, scoring:
        step.add_argument('folder', type=Path, metavar='FOLDER')
        step.add_argument('--program', type=Path, default=PROGRAM, help='another build of rdmascope')
    arguments = parser.parse_args()
    if arguments.step == 'record':
        if arguments.count < 1:
            parser.error('--count must be at least 1')
        record_all(arguments.program.absolute(), arguments.folder, arguments.seed, arguments.count)
    else:
        score(arguments.program.absolute(), arguments.folder)


if __name__ == '__main__':
    try:
        main()
    except (Failure, OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f'benchmarks/run diagnosis: {failure}')
    except KeyboardInterrupt:
        sys.exit(130)
