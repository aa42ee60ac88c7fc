"""`probe` and `shrink` against real Linux."""
import json
import os
import subprocess

import pytest

from live import KERNELS, debian_kernel_tree, guest_with_agent, needs_whole_lab, qemus, wire
from poisoned import poisoned, short_write
from support import PROGRAM, ROOT, report, run, tool

KNOWN = ['--known', ROOT / 'probes/linux.deviations']


def long_report(*arguments):
    done = subprocess.run([PROGRAM, *arguments, '--format', 'json'], capture_output=True, text=True, timeout=1200)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize('kernels', [KERNELS, pytest.param(['7.3'], marks=needs_whole_lab)], ids='-and-'.join)
def test_linux_fails_exactly_the_probes_that_it_is_known_to(kernels, tmp_path):
    before = qemus()
    targets = [word for pair in zip(('--to', '--vs'), kernels) for word in (pair[0], f'rxe:{pair[1]}')]
    result = long_report('probe', *targets, *KNOWN, '--captures', tmp_path)
    runs = [{'name': probe['name'], **it} for probe in result['probes'] for it in probe['results']]
    assert [it for it in runs if (it['outcome'] == 'fail') != it['known'] and it['outcome'] != 'not-applicable'] == []
    assert {it['why'] for it in runs if it['outcome'] == 'not-applicable'} == (
        {'the target has no FLUSH', 'the target has no ATOMIC WRITE'} if '6.1' in kernels else set())
    assert all(os.path.getsize(it['capture']) > 24 for it in runs if it['outcome'] == 'fail')
    assert any('Call Trace' in it.get('console', '') for it in runs) and qemus() == before
    if kernels == ['6.1', '6.12']:
        assert {'payload-over-pmtu', 'first-shorter-than-pmtu', 'last-empty', 'ud-one-byte-over'} <= {
            *result['differences']}


def test_a_device_on_an_interface_is_probed_and_shrunk_against(tmp_path):
    with wire('veth') as link, guest_with_agent(link, KERNELS[0], '192.0.2.1', '--peer', '192.0.2.2') as device:
        def on_the_link(*arguments):
            done = run(*link.program, *arguments, *device, '--address', '192.0.2.2', '--peer', '192.0.2.1', '--format',
                       'json')
            assert done.returncode in (0, 1), done.stderr
            return json.loads(done.stdout)

        result = on_the_link('probe', '--vs', 'builtin', '--captures', tmp_path, '--only',
                             'send-valid,source-is-not-the-peer/ipv4,cm-dreq,last-empty')
        shrunk = on_the_link('shrink', poisoned(tmp_path / 'long.pcap', short_write), tmp_path / 'small.pcap')
    assert {it['name']: it['results'][0]['outcome'] for it in result['probes']} == {
        'cm-dreq': 'pass', 'send-valid/ipv4': 'pass', 'send-valid/ipv6': 'not-applicable', 'last-empty': 'fail',
        'source-is-not-the-peer/ipv4': 'not-applicable'}
    assert sorted(result['differences']) == ['last-empty', 'source-is-not-the-peer/ipv4']
    assert shrunk['packets_before'] > 1000 and shrunk['packets'] <= 5
    assert (shrunk['confirmations'], shrunk['probe_outcome']) == (3, 'fail')


@needs_whole_lab
def test_a_kernel_warning_shrinks(tmp_path):
    trace = poisoned(tmp_path / 'long.pcap', lambda it: it.send(syndrome=0x40), ends_its_connection=True)
    result = long_report('shrink', trace, tmp_path / 'small.pcap', '--as', '10.0.0.1', '--to', 'rxe:6.12')
    assert (result['kind'], result['packets'], result['probe_outcome']) == ('crash', 2, 'fail')
    assert 'rxe_completer' in result['symptom']
    assert report('replay', tmp_path / 'small.pcap', '--as', '10.0.0.1', '--to', 'rxe:6.12')['kernel_report']


@needs_whole_lab
def test_git_bisect_finds_the_first_kernel_that_fails_and_skips_one_that_does_not_boot(tmp_path):
    """Its commits are Debian's kernels, and its build puts one in place. 6.12 has a check that 6.1 lacks."""
    for series in '6.1', '6.12':
        debian_kernel_tree(series, tmp_path)
    (tmp_path / 'broken/arch/x86/boot').mkdir(parents=True)
    (tmp_path / 'broken/arch/x86/boot/bzImage').write_bytes(bytes(1000))
    (tmp_path / 'broken/.config').write_text(
        (tmp_path / '6.1/.config').read_text().replace('=m', '=y').replace('CONFIG_PVH=y', ''))

    git = ['git', '-C', tmp_path / 'linux', '-c', 'user.name=test', '-c', 'user.email=test@example.org']
    tool('git', 'init', '-q', tmp_path / 'linux')
    for number, kernel in enumerate(['6.12', '6.12', 'broken', 'broken', '6.12', '6.1', '6.1']):
        (tmp_path / 'linux/kernel').write_text(kernel)
        tool(*git, 'add', 'kernel')
        tool(*git, 'commit', '-q', '--allow-empty', '-m', f'number {number}')
    tool(*git, 'bisect', 'start', 'HEAD', 'HEAD~6')
    step = f'{PROGRAM} probe --bisect --only last-empty --to rxe:../$(cat kernel)'
    done = subprocess.run([*git, 'bisect', 'run', 'sh', '-c', step], capture_output=True, text=True, timeout=1200,
                          env={**os.environ, 'XDG_CACHE_HOME': str(tmp_path / 'cache')})
    assert 'is the first bad commit' in done.stdout and '    number 5' in done.stdout, done.stderr
    assert 'git bisect skip' in tool(*git, 'bisect', 'log') and 'did not start' in done.stderr
