"""Which kernels the lab takes, how it reports their end, and that it leaves nothing behind."""
import os
import re
import shutil
import signal
import time

import pytest

from live import Background, debian_kernel_tree, needs_whole_lab, qemus
from support import PROGRAM, RPING, rdmascope, read_pcap, refusal, report

CONFIG = ['X86_64', 'RDMA_RXE', 'INFINIBAND_USER_ACCESS', 'INFINIBAND_ADDR_TRANS', 'VIRTIO_PCI', 'VIRTIO_NET',
          'VIRTIO_CONSOLE', 'BLK_DEV_INITRD', 'DEVTMPFS', 'SERIAL_8250_CONSOLE']


@pytest.fixture
def own_cache(tmp_path):
    return {**os.environ, 'XDG_CACHE_HOME': str(tmp_path / 'cache')}


def make_tree(folder, image, config):
    (folder / 'arch/x86/boot').mkdir(parents=True)
    (folder / 'arch/x86/boot/bzImage').write_bytes(image)
    (folder / '.config').write_text(config)
    return folder


def test_the_default_kernel_replays_and_is_stopped():
    before = qemus()
    done = rdmascope('replay', RPING, '--to', 'rxe')
    assert done.returncode == 0 and 'against Linux ' in done.stdout and 'matched: 27 packets sent' in done.stdout
    assert qemus() == before


def test_a_panic_is_reported_with_its_console_and_the_frame_before_it():
    result = report('replay', RPING, '--to', 'rxe', '--run', 'rping -s -S 3000; echo c >/proc/sysrq-trigger')
    crash = result['kernel_report']
    assert result['outcome'] == 'diverged' and crash['fatal'] and crash['frame'] == 52
    assert 'sysrq triggered crash' in crash['headline'] and 'Call Trace' in crash['console']


@pytest.mark.parametrize('by', [signal.SIGINT, signal.SIGKILL], ids=['ctrl-c', 'kill'])
def test_the_guest_does_not_outlive_an_interrupted_replay(by, tmp_path):
    before, live = qemus(), tmp_path / 'live.pcap'
    with Background(PROGRAM, 'replay', RPING, '--to', 'rxe', '--loop', 10**6, '--record', live) as replay:
        for _ in range(1200):
            if any(draft.stat().st_size > 10**4 for draft in tmp_path.iterdir()):
                break
            time.sleep(0.1)
        assert qemus() > before
        status = replay.stop(by)
    if by == signal.SIGINT:
        assert (status, replay.lines[-1]) == (2, 'rdmascope: interrupted') and qemus() == before
        assert list(tmp_path.iterdir()) == [live] and len(read_pcap(live)) > 10
    for _ in range(100):
        if qemus() != before:
            time.sleep(0.1)
    assert qemus() == before


def test_a_missing_qemu_is_named_with_its_package(tmp_path):
    for name in 'bash', 'dirname', 'uname':
        (tmp_path / name).symlink_to(shutil.which(name))
    assert 'install the package qemu-system-x86' in refusal('replay', RPING, '--to', 'rxe', env={'PATH': str(tmp_path)})


def test_a_kernel_without_rxe_is_told_what_to_enable(tmp_path, own_cache):
    tree = make_tree(tmp_path / 'linux', b'', ''.join(f'CONFIG_{it}=y\n' for it in CONFIG if it != 'RDMA_RXE'))
    assert 'build it with CONFIG_RDMA_RXE' in refusal('replay', RPING, '--to', f'rxe:{tree}', env=own_cache)
    assert [it.suffix for it in (tmp_path / 'cache/rdmascope').iterdir()] == ['.lock']


def test_a_kernel_that_does_not_boot_is_reported(tmp_path, own_cache):
    tree = make_tree(tmp_path / 'linux', bytes(1000), ''.join(f'CONFIG_{it}=y\n' for it in CONFIG))
    assert 'the guest did not start' in refusal('replay', RPING, '--to', f'rxe:{tree}', env=own_cache)


@pytest.mark.parametrize('arguments, cause', [
    (['--to', 'rxe:/nowhere'], "no kernel '/nowhere'"),
    (['--to', f'rxe:{RPING}'], 'not a Debian package'), (['--to', f'rxe:{RPING.parent}'], 'not a built kernel tree'),
    (['--to', 'rxe', '--run', 'no-such-program -s'], 'no program no-such-program')])
def test_what_the_lab_cannot_boot_is_refused_with_the_reason(arguments, cause, own_cache):
    assert cause in refusal('replay', RPING, *arguments, env=own_cache)


@needs_whole_lab
@pytest.mark.parametrize('kernel', ['latest', '7.3'])
def test_a_kernel_of_a_newer_suite_replays(kernel):
    result = report('replay', RPING, '--to', f'rxe:{kernel}', timeout=900)
    series = tuple(int(it) for it in re.match(r'Linux (\d+)\.(\d+)', result['target']).groups())
    assert result['outcome'] == 'matched' and (series >= (7, 3) if kernel == 'latest' else series == (7, 3))


@needs_whole_lab
@pytest.mark.parametrize('series', ['6.1', 'latest'], ids=['one-package', 'split'])
def test_a_deb_and_a_tree_boot(series, tmp_path, own_cache):
    deb, tree = debian_kernel_tree(series, tmp_path)
    # Without a PVH entry, the bzImage itself is booted.
    (tree / '.config').write_text((tree / '.config').read_text().replace('CONFIG_PVH=y', ''))
    for kernel in deb, tree:
        result = report('replay', RPING, '--to', f'rxe:{kernel}', env=own_cache, timeout=900)
        assert result['outcome'] == 'matched'
        assert deb.name.split('_')[0].removeprefix('linux-image-') in result['target']
