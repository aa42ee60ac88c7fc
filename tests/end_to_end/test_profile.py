"""`probe` and `shrink` with a profile: against the built-in endpoint, and against `serve` in place of a simulator."""
import json
import os
import signal
import socket
import struct
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from live import Background, far_socket, wire
from poisoned import poisoned, short_write
from profiles import disagreements, judged, results_of
from support import CAPTURES, PROGRAM, ROOT, rdmascope, read_pcap, refusal, report, run

HOSTS = 'target address=192.0.2.1\nus address=192.0.2.2\n'
QP = 'qp rc qpn=0x11 our-qpn=0x100 psn=1000 mtu=1024'
REGION = 'region address=0x10000 key=0x1234 len=65536 data=zeros'
RESPONDER = f'responder send write read imm compare-swap fetch-add\n{QP} receives=128\n{REGION}\n'
WRITE_ONLY = f'responder write\n{QP}\n{REGION} access=write\n'


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile(lines):
    Path('core.profile').write_text(f'rdmascope-profile 1\n{lines}')
    return ['--profile', 'core.profile']


def is_running(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rsplit(') ', 1)[1][0] != 'Z'
    except OSError:
        return False


def test_the_wire_alone_agrees_with_the_verbs():
    result = report('probe', *profile(RESPONDER + 'supports cm mads'), '--vs', 'builtin')
    results = results_of(result)
    assert len(judged(results)) >= 80 and disagreements(results, results_of(result, 1)) == {}
    assert result['differences'] == []
    assert sum(result['targets'][0][it] for it in ('pass', 'partial', 'not_observed', 'not_applicable')) == len(results)
    assert all(it.get('unobserved') for it in results.values() if it['outcome'] == 'partial')
    assert not any(it.get('unobserved') for it in results.values() if it['outcome'] == 'pass')


@pytest.mark.parametrize('fault, probe', [
    ('resv6a-setter', 'send-valid/ipv4'), ('gid-hole', 'gid-hole-cm-listener/ipv4'),
    ('reject-28', 'cm-req-unknown-gid/ipv4')])
def test_each_fault_that_shows_on_the_wire_is_still_caught(fault, probe):
    done = run(ROOT / 'build/bin/rdmascope-mutant', 'probe', '--format', 'json', '--only', probe,
               *profile(RESPONDER + 'qp rc port=7471\nsupports gid-hole'), env={**os.environ, 'RDMASCOPE_FAULT': fault})
    assert (done.returncode, results_of(json.loads(done.stdout))[probe]['outcome']) == (1, 'fail')


def test_a_fault_that_shows_only_in_a_completion_is_no_pass():
    done = run(ROOT / 'build/bin/rdmascope-mutant', 'probe', '--format', 'json', '--only', 'ud-one-byte-over',
               *profile('responder send\nqp ud qpn=2 qkey=1 receives=1 receive-len=140'),
               env={**os.environ, 'RDMASCOPE_FAULT': 'ud-length'})
    assert results_of(json.loads(done.stdout))['ud-one-byte-over']['outcome'] == 'not-observed'


@pytest.mark.parametrize('lines, probe, outcome, why', [
    (WRITE_ONLY, 'write-valid', 'partial', ''), (WRITE_ONLY, 'write-past-region', 'partial', ''),
    (WRITE_ONLY, 'duplicate-during-gap', 'pass', ''),
    (WRITE_ONLY, 'psn-gap', 'not-applicable', "does not support 'send' as a responder"),
    (WRITE_ONLY, 'requester-solicited', 'not-applicable', 'cannot be told to send'),
    (WRITE_ONLY, 'cm-req-no-listener', 'not-applicable', 'does not support CM'),
    (WRITE_ONLY, 'write-without-the-right', 'not-applicable', 'the region has access=write'),
    (WRITE_ONLY, 'write-with-another-regions-key', 'not-applicable', 'no further memory region'),
    (WRITE_ONLY.replace('1024', '4096'), 'write-in-three-packets', 'not-applicable', 'mtu=4096'),
    (RESPONDER, 'rnr-nak-again', 'not-applicable', 'starts with 128 receives'),
    (RESPONDER, 'send-fills-receive-exactly', 'partial', ''),
    (RESPONDER, 'send-over-receive-buffer', 'not-applicable', '128 receives of 4096 bytes'),
    (RESPONDER, 'psn-wraps-at-responder', 'not-applicable', 'has psn=1000'),
    (RESPONDER, 'uc-send', 'not-applicable', 'no UC QP'),
    (RESPONDER, 'send-with-immediate', 'not-observed', 'does not report its completions'),
    (RESPONDER.replace('data=zeros', ''), 'fetch-add', 'not-applicable', 'data=zeros'),
    (RESPONDER.replace('data=zeros', 'data=ramp'), 'read-valid', 'pass', '')])
def test_a_probe_is_judged_only_as_far_as_the_target_allows(lines, probe, outcome, why):
    result = results_of(report('probe', *profile(lines), '--only', probe))[probe]
    assert result['outcome'] == outcome and why in result.get('why', '')


def test_the_text_counts_the_reasons_in_place_of_hundreds_of_rows():
    text = rdmascope('probe', *profile(WRITE_ONLY), '--only', 'uc-*,ud-*,write-*').stdout
    assert 'the target has no UC QP\n' in text and 'uc-send' not in text


def test_no_report_shows_a_partial_result_as_a_pass():
    options = ['probe', *profile(RESPONDER), '--only', 'psn-gap,psn-far-ahead,send-with-immediate']
    done = rdmascope(*options)
    assert done.returncode == 0 and '1 pass, 1 partial, 0 fail, 1 not observed, 0 not applicable' in done.stdout
    assert 'not observed: no-completion (line ' in done.stdout
    suite = ElementTree.fromstring(rdmascope(*options, '--format', 'junit').stdout)[0]
    assert (suite.get('tests'), suite.get('skipped')) == ('3', '2')
    assert suite.find('testcase[@name="psn-gap"]/skipped').get('message').startswith('passed in part')
    assert [it['statement'] for it in results_of(report(*options))['psn-gap']['unobserved']] == [
        'no-completion', 'state ready']
    assert rdmascope(*options, '--bisect').returncode == 125
    Path('known').write_text('rdmascope-deviations 1\nfails psn-gap')
    assert report(*options, '--known', 'known')['targets'][0]['mended'] == 0


@pytest.mark.parametrize('lines, message', [
    ('qp rc qpn=0x11', ':2: this QP needs our-qpn='), (f'{QP} mtu=256', ':2: mtu is given twice'),
    (f'\n{QP} pns=1', ":3: 'pns' is not one of"), ('qp rc qpn=0x1000000', ':2: qpn=0x1000000 is not from 0 to'),
    (f'{QP} timeout=100', ':2: timeout=100 is neither a code'), (f'{QP}\n{QP}', ':3: there is already a QP'),
    ('region address=0 len=1', ':2: a region needs key='), ('responder writes', ":2: 'writes' is not one of"),
    ('region address=0xffffffffffffffff key=1 len=2', ':2: the region ends beyond'),
    ('target address=224.0.0.1', ':2: \'224.0.0.1\' is not the IP address'), ('reset', ":2: 'reset' needs"),
    ('target address=192.0.2.1\nus address=2001:db8::2', ':3: the addresses'),
    ('name a\nname b', ":3: 'name' is already given in line 2"), ('qpn 5', ":2: 'qpn' is not one of")])
def test_a_mistake_in_a_profile_is_named_with_its_line(lines, message):
    assert f'core.profile{message}' in refusal('probe', *profile(lines), '--list')


def test_a_profile_from_windows_gives_the_same_result():
    options = ['probe', *profile(RESPONDER), '--only', 'psn-*']
    clean = report(*options)
    Path('core.profile').write_bytes(Path('core.profile').read_text().replace('\n', '\r\n').encode('utf-16'))
    assert report(*options) == clean


@pytest.mark.parametrize('lines, options, message', [
    (RESPONDER, ['--to', 'socket:a,b'], "needs the lines 'target address=IP'"),
    (HOSTS + RESPONDER, ['--to', 'socket:a,b'], "needs a line 'reset COMMAND'"),
    (HOSTS + RESPONDER, ['--to', 'socket:a,b', '--agent', 'unix:c'], 'leave out --agent'),
    (RESPONDER, ['--to', 'rxe'], 'lab --profile'), (RESPONDER, ['--slowdown', '10'], 'a target that is a link'),
    (RESPONDER, ['--slowdown', '9..2'], 'not a factor'), (RESPONDER, ['--save-known', 'core.profile'], 'core.profile')])
def test_options_that_do_not_fit_a_profile_are_refused(lines, options, message):
    assert message in refusal('probe', *profile(lines), *options)


@pytest.fixture
def simulator(request):
    """The options for a target that each reset starts anew, with another QPN and R_Key. Its parameter is its VLAN."""
    vlan = getattr(request, 'param', [])
    with wire('socket') as link:
        Path('restart').write_text(f'''count=$(($(cat pids 2>/dev/null | wc -l) + 20))
            {PROGRAM} serve --on {link.far} --address 192.0.2.1 --qpn $count --peer-qpn 0x100 --psn 1000 --sink \\
                --rkey $((count * 256)) --region-size 65536 --duration 300 {' '.join(vlan)} >log$count &
            echo $! >>pids
            until grep -qs Serving log$count; do sleep 0.02; done
            echo restarted; echo qp qpn=$count; echo region key=$((count * 256))''')
        yield ['--to', link.near, '--timeout', 30, *vlan,
               *profile(f'{HOSTS}{RESPONDER}name My core\nreset sh restart')]
    assert not any(map(is_running, Path('pids').read_text().split()))


def test_a_reset_restarts_the_target_only_for_the_probes_that_are_judged(simulator):
    result = report('probe', *simulator, '--only', 'write-valid,write-past-region,psn-gap,fetch-add,requester-read')
    assert {name: it['outcome'] for name, it in results_of(result).items()} == {
        'write-valid': 'partial', 'write-past-region': 'partial', 'psn-gap': 'partial', 'fetch-add': 'pass',
        'requester-read': 'not-applicable'}
    assert result['targets'][0]['description'] == 'My core' and len(Path('pids').read_text().split()) == 4


@pytest.mark.parametrize('simulator', [[], ['--vlan', '5']], ids=['untagged', 'vlan'], indirect=True)
def test_shrink_needs_no_agent(simulator):
    rdmascope('rewrite', CAPTURES / 'rxe/write-cm.pcap', 'bug.pcap', '--set', 'reth.dma-length=2400@55')
    result = report('shrink', 'bug.pcap', 'small.pcap', *simulator, '--quiet', 0.05)
    assert (result['symptom'], result['against']) == ('expected ACK, got NAK (invalid request)', 'My core')
    assert result['packets'] <= 4 and (result['confirmations'], result['probe_outcome']) == (3, 'fail')


def test_shrink_does_not_blame_the_target_for_its_set_up():
    trace = CAPTURES / 'rxe/write-cm.pcap'
    assert 'causes no crash, divergence or refusal' in refusal('shrink', trace, 'a.pcap', *profile(RESPONDER))
    small_mtu = profile(RESPONDER.replace('1024', '256'))
    assert 'a correct stack also sends' in refusal('shrink', trace, 'a.pcap', *small_mtu)
    assert 'no region of the profile' in refusal('shrink', trace, 'a.pcap', *profile(RESPONDER.replace('65536', '64')))


def test_shrink_plays_several_connections_on_one_qp(tmp_path):
    lines = RESPONDER.replace('receives=128', 'receives=300').replace('65536', '0x10000000')
    result = report('shrink', poisoned(tmp_path / 'long.pcap', short_write), 'small.pcap', *profile(lines))
    assert [frame[42] for _, frame in read_pcap('small.pcap')] == [6, 8, 17] and result['probe_outcome'] == 'fail'


@pytest.mark.parametrize('lines, message', [
    ('reset echo no board >&2; exit 3', 'ended with status 3. It printed:\nno board'),
    ('reset sleep 100 & echo $! >pid; wait\nreset-timeout 2s', 'did not end within 2'),
    ('reset yes', 'printed more than 1 MiB'), ('reset echo; echo qp qpn=x', 'the output of the reset command:2:'),
    ('reset true', 'add mac=')])
def test_a_reset_that_fails_ends_the_run(lines, message):
    with wire('socket') as link:
        assert message in refusal('probe', '--to', link.near, '--arp-timeout', 0.1, *profile(HOSTS + RESPONDER + lines))
    assert not (Path('pid').exists() and is_running(Path('pid').read_text().strip()))


@pytest.mark.parametrize('ending', [signal.SIGINT, signal.SIGKILL], ids=['ctrl-c', 'kill'])
def test_no_program_of_a_reset_outlives_the_run(ending):
    os.mkfifo('pid')
    options = profile(f'{HOSTS}{RESPONDER}reset trap "" TERM; sleep 100 & echo $! >pid; wait')
    with wire('socket') as link, Background(PROGRAM, 'probe', '--to', link.near, *options) as probing:
        pid = Path('pid').read_text().strip()
        assert is_running(pid)
        probing.stop(ending)
    deadline = time.monotonic() + 60
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(pid)


@pytest.mark.parametrize('patience', [['--timeout', 60], ['--arp-timeout', 60], ['--slowdown', 50]], ids=str)
def test_a_slow_target_has_time_to_answer_arp(patience):
    with wire('socket') as link, far_socket(link) as far:
        def answer_late():
            request = far.recv(2048)
            time.sleep(2.5)
            mac, address = bytes([2, 0, 0, 0, 0, 9]), socket.inet_aton('192.0.2.1')
            reply = request[6:12] + mac + request[12:20] + struct.pack('>H', 2) + mac + address + request[22:32]
            far.sendto(reply, f'{link.folder}/near')

        answering = threading.Thread(target=answer_late)
        answering.start()
        result = report('probe', '--to', link.near, *profile(HOSTS + RESPONDER), '--only', 'tver-nonzero', *patience,
                        '--quiet', 0.01, '--keep-all')
        answering.join()
    assert read_pcap(results_of(result)['tver-nonzero']['capture'])[-1][1][:6] == bytes([2, 0, 0, 0, 0, 9])
