"""Several files, read as one capture."""
import gzip
import json
import os
import random
import resource
import subprocess
from pathlib import Path

import pytest

from support import LOST_WRITE, PROGRAM, rdmascope, read_pcap, refusal, report, roce, run, tool, write_pcap

RECORDS = read_pcap(LOST_WRITE)


def rotated(folder, size=7):
    """As a ring that has wrapped: the names are not in the order of time."""
    pieces = [RECORDS[at:at + size] for at in range(0, len(RECORDS), size)]
    return [write_pcap(folder / f'ring{(at + 3) % len(pieces)}', piece) for at, piece in enumerate(pieces)]


def without_files(result):
    return {key: value for key, value in result.items() if key != 'files'}


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))


def test_a_rotated_set_gives_what_the_whole_file_gives(tmp_path):
    paths = rotated(tmp_path)
    paths[1].write_bytes(gzip.compress(paths[1].read_bytes()))
    tool('editcap', '-F', 'pcapng', paths[2], tmp_path / 'converted')
    (tmp_path / 'converted').replace(paths[2])
    result = report('check', *sorted(paths), paths[0])
    assert without_files(result) == report('check', LOST_WRITE)
    assert [(it['name'], it['first_frame']) for it in result['files']] == [
        (str(path), 1 + 7 * at) for at, path in enumerate(paths)]
    assert f'{paths[4]}: frames 29 to 35\n' in rdmascope('check', *paths).stdout


def test_files_that_all_overlap_need_few_descriptors_and_leave_nothing_behind(tmp_path):
    sizes, owners = random.Random(1), random.Random(2)
    records = [(10**15 + psn, roce(1, 2, 4, 0x11, psn, bytes(sizes.choice([0, 1024, 20000])))) for psn in range(3000)]
    shares = [[] for _ in range(300)]
    for record in records:
        owners.choice(shares).append(record)
    paths = [write_pcap(tmp_path / f'queue{at}', share) for at, share in enumerate(shares)]
    (tmp_path / 'spool').mkdir()
    result = report('check', *paths, preexec_fn=few_descriptors, env={**os.environ, 'TMPDIR': str(tmp_path / 'spool')})
    assert without_files(result) == report('check', write_pcap(tmp_path / 'whole', records))
    assert list((tmp_path / 'spool').iterdir()) == []
    assert 'TMPDIR' in refusal('check', *paths, env={**os.environ, 'TMPDIR': str(tmp_path / 'absent')})


def test_a_long_rotation_needs_no_spool(tmp_path):
    paths = [write_pcap(tmp_path / f'ring{psn}', [(10**15, roce(1, 2, 4, 0x11, psn))]) for psn in range(200)]
    result = report('check', *sorted(paths), preexec_fn=few_descriptors, env={**os.environ, 'TMPDIR': '/nonexistent'})
    assert [it['name'] for it in result['files']] == list(map(str, paths))
    assert (result['frames'], result['findings']) == (200, [])


def test_pipes_may_be_among_them(tmp_path):
    thirds = [write_pcap(tmp_path / f'third{at}', RECORDS[at::3]) for at in range(3)]
    done = run('bash', '-c', '"$0" check --format json <(cat "$1") - <(cat "$2") <"$3"', PROGRAM, *thirds)
    assert without_files(json.loads(done.stdout)) == report('check', LOST_WRITE)


def test_a_set_that_is_still_being_written_is_judged_up_to_there(tmp_path):
    paths = rotated(tmp_path)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-5])
    (tmp_path / 'empty').touch()
    done = rdmascope('check', *paths, tmp_path / 'empty', write_pcap(tmp_path / 'header', []))
    assert done.returncode == 0 and f'{len(RECORDS) - 1} frames' in done.stdout
    for message in f'{paths[-1]} is cut short', 'empty holds no packets', 'header holds no packets':
        assert message in done.stderr


def test_damage_in_one_file_is_named_and_the_others_are_read(tmp_path):
    paths = rotated(tmp_path)
    paths[1].write_bytes(paths[1].read_bytes() + b'\xff' * 100)
    done = rdmascope('check', *paths)
    assert done.returncode == 2 and f'{paths[1]} is damaged' in done.stderr
    assert f'{len(RECORDS)} frames' in done.stdout


def test_a_file_that_is_missing_or_no_capture_stops_the_job(tmp_path):
    (tmp_path / 'notes.txt').write_text('Dear Linux maintainers,\n' * 9)
    assert 'notes.txt' in refusal('check', LOST_WRITE, tmp_path / 'notes.txt')
    assert 'absent: No such file' in refusal('check', LOST_WRITE, tmp_path / 'absent')
    (tmp_path / 'picture.png').write_bytes(b'\x89PNG\r\n\x1a\n' + bytes(99))
    assert 'picture.png is not a capture' in refusal('check', LOST_WRITE, tmp_path / 'picture.png')


@pytest.mark.parametrize('change, cause', [
    (Path.unlink, 'cannot open'), (lambda path: path.write_bytes(b''), 'is empty'),
    (lambda path: write_pcap(path, RECORDS[-7:]), 'written anew')], ids=['deleted', 'emptied', 'rewritten'])
def test_a_file_that_the_ring_takes_back_is_left_out(change, cause, tmp_path):
    first, second, third = rotated(tmp_path)[:3]
    os.mkfifo(tmp_path / 'last')
    with subprocess.Popen([PROGRAM, 'check', first, second, tmp_path / 'last'], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        with open(tmp_path / 'last', 'wb') as pipe:  # it opens once the other two have been surveyed
            change(second)
            pipe.write(third.read_bytes())
        output, errors = process.communicate(timeout=30)
    assert process.returncode == 2 and f'{second} is skipped' in errors and cause in errors
    assert '\n14 frames, ' in output


def test_a_clock_that_steps_back_is_named(tmp_path):
    paths = rotated(tmp_path)
    records = read_pcap(paths[0])
    records[3] = (RECORDS[-1][0] + 10**6, records[3][1])
    write_pcap(paths[0], records)
    assert f'the timestamps of {paths[0]} go backwards' in rdmascope('check', *paths).stderr
