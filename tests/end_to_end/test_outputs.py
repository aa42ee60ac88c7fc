"""No command loses a user's file, and each file is what its name says."""
import gzip
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from support import (CAPTURES, PROGRAM, RPING, fields, rdmascope, read_pcap, refusal, report, run, tool, write_pcap)

GUI = PROGRAM.with_name('rdmascope-gui')
REFUSED = CAPTURES / 'rxe/fault-write-after-invalidate.pcap'
FAILING = 'rdmascope-probes 1\nprobe mine\nrule Mine.\nbasis derived\nqp rc\ninject send-only\nexpect ack psn=0\n'
SOCKET = ['--on', 'socket:near,far', '--address', '192.0.2.1', '--duration', 0.05]
IDLE = ['--server', 'true', '--client', 'true']

# Each of these lacks only the name of its output.
WRITE_CAPTURES = {
    'rewrite': [PROGRAM, 'rewrite', RPING],
    'replay': [PROGRAM, 'replay', RPING, '--record'],
    'shrink': [PROGRAM, 'shrink', REFUSED, '--probe', '/dev/null'],
    'serve': [PROGRAM, 'serve', *SOCKET, '--record'],
    'gui': [GUI, RPING, '--export']}
WRITE_TEXT = {
    'shrink-probe': [PROGRAM, 'shrink', REFUSED, '/dev/null', '--probe'],
    'save-known': [PROGRAM, 'probe', '--only', 'last-empty', '--save-known']}
# These would need a guest or an interface, but are refused before they look for one.
START_MORE = {
    'check': [PROGRAM, 'check', '-i', 'no-such-interface', '--record'],
    'lab': [PROGRAM, 'lab', 'no-such-kernel', *SOCKET, '--record'],
    'record': [PROGRAM, 'record', *IDLE, '--kernel', 'no-such-kernel'],
    'other-tap': [PROGRAM, 'record', 'new.pcap', *IDLE, '--kernel', 'no-such-kernel', '--other-tap']}


def each(*tables):
    return pytest.mark.parametrize('command', [pytest.param(it, id=name) for t in tables for name, it in t.items()])


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(name, text='precious', mode=0o644):
    path = Path(name)
    path.write_text(text)
    path.chmod(mode)
    return path


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done


@each(WRITE_CAPTURES, WRITE_TEXT, START_MORE)
def test_a_file_with_data_is_not_replaced_without_force(command):
    old = make('old.pcap')
    Path('soft.pcap').symlink_to(old)
    os.link(old, 'hard.pcap')
    for name in 'old.pcap', 'soft.pcap', 'hard.pcap':
        done = run(*command, name)
        assert (done.returncode, done.stdout) == (2, '')
        assert f'{name} is there already; --force replaces it' in done.stderr
    assert old.read_text() == 'precious' and sorted(os.listdir()) == ['hard.pcap', 'old.pcap', 'soft.pcap']


@each(WRITE_CAPTURES, WRITE_TEXT)
def test_a_replaced_file_keeps_its_mode_and_its_links(command):
    old = make('old.pcap', mode=0o640)
    Path('soft.pcap').symlink_to(old)
    os.link(old, 'backup')
    succeed(*command, 'soft.pcap', '--force')
    assert old.read_bytes() != b'precious' and stat.S_IMODE(old.stat().st_mode) == 0o640
    assert Path('soft.pcap').is_symlink() and Path('backup').read_text() == 'precious'
    assert sorted(os.listdir()) == ['backup', 'old.pcap', 'soft.pcap']


def test_what_has_nothing_to_lose_needs_no_force():
    empty = make('empty.pcap', '', 0o600)
    Path('dangling.pcap').symlink_to('target.pcap')
    longest = 'n' * 250 + '.pcap'
    for name in empty, 'dangling.pcap', '/dev/null', longest:
        succeed(PROGRAM, 'rewrite', RPING, name)
    assert read_pcap(empty) == read_pcap('target.pcap') == read_pcap(longest) == read_pcap(RPING)
    assert stat.S_IMODE(empty.stat().st_mode) == 0o600


def test_a_pipe_gets_a_capture_and_no_report():
    os.mkfifo('pipe')
    with open('copy.pcap', 'wb') as copy, subprocess.Popen(['cat', 'pipe'], stdout=copy):
        succeed(PROGRAM, 'rewrite', RPING, 'pipe')
    assert Path('pipe').is_fifo()
    assert '53 written' in succeed('sh', '-c', '"$0" rewrite "$1" /dev/stdout | cat >piped.pcap', PROGRAM, RPING).stderr
    succeed('sh', '-c', '"$0" rewrite "$1" /dev/stdout >redirected.pcap', PROGRAM, RPING)
    for name in 'copy.pcap', 'piped.pcap', 'redirected.pcap':
        assert fields(name, 'frame.time_epoch', 'frame.len') == fields(RPING, 'frame.time_epoch', 'frame.len')
    assert 'standard output carries the report' in refusal('replay', RPING, '--record', '/dev/stdout')


def test_a_log_that_standard_output_is_appended_to_is_not_replaced():
    log = make('log')
    assert run('sh', '-c', '"$0" rewrite "$1" /dev/stdout >>log', PROGRAM, RPING).returncode == 2
    assert log.read_text() == 'precious'


def test_force_spares_the_input_and_a_folder():
    capture = Path(shutil.copy(RPING, 'in.pcap'))
    os.link(capture, 'hard.pcap')
    Path('soft.pcap').symlink_to(capture)
    for name in 'in.pcap', 'hard.pcap', 'soft.pcap':
        assert 'would overwrite the input' in refusal('rewrite', capture, name, '--force')
    assert 'would overwrite the input' in run('sh', '-c', '"$0" rewrite - in.pcap --force <in.pcap', PROGRAM).stderr
    assert 'it is a folder' in refusal('rewrite', capture, '.', '--force')
    assert capture.read_bytes() == RPING.read_bytes()


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_ours():
    os.mkfifo('pipe')
    with subprocess.Popen([PROGRAM, 'rewrite', 'pipe', 'out.pcap'], stderr=subprocess.PIPE, text=True) as rewriting:
        with open('pipe', 'wb') as pipe:
            # More than a pipe holds, so that the output is open by the time that this returns.
            pipe.write(write_pcap(Path('long.pcap'), read_pcap(RPING) * 100).read_bytes())
            make('out.pcap')
        message = rewriting.communicate(timeout=60)[1]
    assert rewriting.returncode == 2 and Path('out.pcap').read_text() == 'precious'
    assert read_pcap(message.split('left in ')[1].strip()) == read_pcap('long.pcap')


def test_only_a_deviations_file_is_updated():
    first, second = make('a.probe', FAILING), make('b.probe', FAILING)
    assert '--force' in refusal('probe', '--save-known', first, second) and first.read_text() == FAILING
    known = make('known', '# Ours.\nrdmascope-deviations 1\n', 0o600)
    assert rdmascope('probe', '--save-known', known, second).returncode == 1
    assert 'fails mine' in known.read_text() and stat.S_IMODE(known.stat().st_mode) == 0o600


def test_a_probe_replaces_its_own_capture_and_no_other():
    make('mine.probe', FAILING)
    for folder in ['--captures', 'kept'], []:
        assert [rdmascope('probe', 'mine.probe', *folder).returncode for _ in range(2)] == [1, 1]
    users = Path(shutil.copy(RPING, 'mine.pcap'))
    assert all('./mine~2.pcap' in rdmascope('probe', 'mine.probe', '--captures', '.').stdout for _ in range(2))
    assert users.read_bytes() == RPING.read_bytes() and os.listdir('kept') == ['mine.pcap']
    assert rdmascope('probe', 'mine.probe', '--captures', '.', '--force').returncode == 1
    assert len(fields(users, 'frame.len')) == len(read_pcap('kept/mine.pcap'))


def test_no_man_page_is_written_if_one_is_in_the_way():
    page = make('rdmascope-shrink.1')
    assert '--force' in refusal('manual', '.') and os.listdir() == [page.name]
    succeed(PROGRAM, 'manual', '.', '--force')
    assert page.read_text().startswith('.TH')


@each(WRITE_CAPTURES)
@pytest.mark.parametrize('name, kind', [('a.PCAPNG', 'pcapng'), ('a.pcapng.gz', 'pcapng'), ('a.Pcap.GZ', 'pcap')])
def test_a_capture_is_what_its_name_says(command, name, kind):
    succeed(*command, name)
    content = Path(name).read_bytes()
    Path('plain').write_bytes(gzip.decompress(content) if name.lower().endswith('.gz') else content)
    assert tool('capinfos', '-tTr', 'plain').split()[1].removeprefix('nsec') == kind


@each(WRITE_CAPTURES, START_MORE)
def test_a_name_that_asks_for_what_we_do_not_write_is_refused(command):
    for name in 'a.pcap.zst', 'a.pcapng.LZ4', 'a.erf', 'a.tar.gz':
        done = run(*command, name)
        assert done.returncode == 2 and 'use .pcap, .pcapng, .pcap.gz or .pcapng.gz' in done.stderr
    assert os.listdir() == []


@pytest.mark.parametrize('name', ['out.pcap', 'out.pcap.gz', 'out.pcapng', 'out.pcapng.gz'])
def test_nanoseconds_that_come_late_are_kept(name):
    write_pcap('early.pcap', read_pcap(RPING) * 20)
    tool('editcap', '-t', '1.000000123', '-F', 'nsecpcap', RPING, 'late.pcap')
    tool('mergecap', '-a', '-F', 'nsecpcap', '-w', 'in.pcap', 'early.pcap', 'late.pcap')
    succeed(PROGRAM, 'rewrite', 'in.pcap', name)
    times = fields(name, 'frame.time_epoch', 'frame.len')
    assert times == fields('in.pcap', 'frame.time_epoch', 'frame.len') and times[-1][0].endswith('123')
    assert report('check', name)['connections'] == report('check', 'in.pcap')['connections']
