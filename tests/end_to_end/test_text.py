"""Users' text is shown as text, wherever it comes from and wherever it goes."""
import json
import os
import pty
import re
import shutil
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import LOST_WRITE, PROGRAM, RPING, rdmascope, read_pcap, run

# ESC, BEL, CR, DEL, the CSI of C1, two bidirectional controls and two noncharacters.
CONTROLS = '\x1b[2J\x07\r\x7f\x9b\u202e\u2066\ufffe\uffff'
ESCAPED = r'\u001b[2J\u0007\u000d\u007f\u009b\u202e\u2066\ufffe\uffff'
NAME = f'Zoë{CONTROLS}.'
SCRIPT = 'rdmascope-probes 1\nprobe mine\nrule {}\nbasis derived\nqp rc\ninject send-only\nexpect ack psn=0\n'


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(LOST_WRITE, NAME + 'pcap')
    Path(NAME + 'probe').write_text(SCRIPT.format(f'Zoë{CONTROLS} <&"]]>'))
    Path('plain.probe').write_text(SCRIPT.format('Mine.'))
    Path('known').write_text(f'rdmascope-deviations 1\nfails mine why="Zoë{CONTROLS}."\n')
    Path('wrong.probe').write_text(SCRIPT.format('Mine.') + f'Zoë{CONTROLS}.'.replace('\r', '') + '\n')


def controls_in(text):
    return {it for it in text if unicodedata.category(it) in ('Cc', 'Cf', 'Cn')} - {'\n'}


@pytest.mark.parametrize('arguments', [
    ['check', NAME], ['check', NAME + 'pcap', LOST_WRITE], ['compare', NAME + 'pcap', LOST_WRITE], ['explain', NAME],
    ['check', '--' + NAME], ['rewrite', LOST_WRITE, NAME + 'pcap'], ['rewrite', LOST_WRITE, 'out', '--drop', NAME],
    ['probe', NAME + 'probe'], ['probe', NAME + 'probe', '--list'], ['probe', 'wrong.probe'],
    ['probe', 'plain.probe', '--known', 'known', '--all'], ['probe', 'plain.probe', '--captures', NAME]])
def test_no_control_character_gets_out(arguments):
    done = rdmascope(*arguments)
    shown = done.stdout + done.stderr
    assert controls_in(shown) == set() and 'Zoë' + ESCAPED[:15] in shown


def test_nor_does_one_from_the_gui():
    assert 'Zoë' + ESCAPED in run(PROGRAM.with_name('rdmascope-gui'), NAME, '--export', 'a.png').stderr


def test_a_byte_that_is_not_utf8_is_shown_by_its_number():
    assert r'caf\xe9\x9b.pcap' in rdmascope('check', os.fsdecode(b'caf\xe9\x9b.pcap')).stderr


def test_a_terminal_gets_our_colours_and_nothing_else():
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, 'probe', NAME + 'probe'], stdout=theirs, env={'TERM': 'xterm'}, timeout=60)
    os.close(theirs)
    shown = b''
    while b'not applicable' not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert b'\x1b[31mFAIL\x1b[0m' in shown
    assert controls_in(re.sub(r'\x1b\[\d+m|\r\n', '', shown.decode())) == set()


def test_json_keeps_the_exact_text_however_long():
    rule = f'€{CONTROLS}€' * 2000
    Path('long.probe').write_text(SCRIPT.format(rule))
    shown = rdmascope('probe', 'long.probe', '--format', 'json').stdout
    assert controls_in(shown) == set() and json.loads(shown)['probes'][0]['rule'] == rule


def test_junit_is_well_formed():
    name = os.fsdecode(b'caf\xe9\x01<.probe')
    shutil.copy(NAME + 'probe', name)
    case = ElementTree.fromstring(rdmascope('probe', name, '--format', 'junit').stdout).find('.//testcase')
    assert case.get('classname') == r'builtin.caf\xe9\u0001<'
    assert case.find('failure').text.startswith(f'Zoë{ESCAPED} <&"]]>')


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-16-le', 'utf-16-be'])
def test_a_byte_order_mark_names_the_encoding(encoding):
    Path('saved.probe').write_bytes(('\ufeff' + SCRIPT.format('Zoë.').replace('\n', '\r\n')).encode(encoding))
    Path('known').write_bytes('\ufeffrdmascope-deviations 1\r\nfails mine\r\n'.encode(encoding))
    done = rdmascope('probe', 'saved.probe', '--known', 'known', '--format', 'json')
    assert done.returncode == 0 and json.loads(done.stdout)['probes'][0]['rule'] == 'Zoë.'
    packet = read_pcap(RPING)[0][1]
    Path('hex').write_bytes(('\ufeff' + packet.hex(' ').replace(' ', '\xa0') + '\r\n').encode(encoding))
    assert rdmascope('check', '--hex', 'hex').stdout == rdmascope('check', '--hex', packet.hex()).stdout != ''


@pytest.mark.parametrize('old, new', [(' ', '\xa0'), ('\n', '\r')], ids=['no-break-spaces', 'carriage-returns'])
def test_other_spaces_and_line_ends_change_nothing(old, new):
    Path('saved.probe').write_bytes(SCRIPT.format('Mine.').replace(old, new).encode())
    Path('known').write_bytes('rdmascope-deviations 1\n# A note.\nfails mine\n'.replace(old, new).encode())
    assert '1 fail (1 known)' in rdmascope('probe', 'saved.probe', '--known', 'known').stdout
