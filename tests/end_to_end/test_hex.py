"""Several packets in one text, source code, surplus bytes and bus words, for check --hex."""
import pprint
import struct
import textwrap
import zlib

import pytest

from support import rdmascope, refusal, report, roce
from test_input import NATIVE, offset_dump

# Its payload holds what a parser of source code could trip over.
SEND = roce(1, 2, 4, 0x11, 7, b'\'"\\\n\t# /* = // */ {a} AAAA 12,'.ljust(36))
ACK = roce(2, 1, 17, 0x22, 7, b'\x1f\0\0\1')
BAD_ACK = ACK[:-4] + b'\xde\xad\xbe\xef'
ARP = ACK[:12] + b'\x08\x06' + bytes(46)


def icrcs(text, *options):
    return [packet['icrc'] for packet in report('check', '--hex', '-', *options, stdin=text.encode())['packets']]


def with_fcs(frame):
    return frame + struct.pack('<I', zlib.crc32(frame))


def elements(frame, form='0x{:02x}'):
    return '\n'.join(textwrap.wrap(', '.join(map(form.format, frame)), 48))


def escaped(frame):
    return '\n'.join('"' + ''.join(map('\\x{:02x}'.format, frame[at:at + 9])) + '"' for at in range(0, len(frame), 9))


FORMS = {
    'line': bytes.hex,
    'spaced': lambda f: f.hex(' '),
    'wrapped': lambda f: '\n'.join(textwrap.wrap(f.hex(), 32)),
    'coloured': lambda f: f'\x1b[1;32m{f.hex()}\x1b[0m',
    'from-ip': lambda f: f[14:].hex(),
    'header-per-line': lambda f: '\n'.join(part.hex() for part in (f[:14], f[14:34], f[34:42], f[42:])),
    'from-the-pins': lambda f: '55' * 7 + 'd5' + with_fcs(f).hex(),
    'c': lambda f: f'/* Frame ({len(f)} bytes) */\nstatic const unsigned char pkt1[{len(f)}] = {{\n{elements(f)}\n}};',
    'c-with-comments': lambda f: 'uint8_t p[] =\n{ /* a\n  b */ ' + elements(f).replace('\n', ' /* .B"\'. */\n') + '};',
    'c-decimal': lambda f: f'#include <stdint.h>\nuint8_t p[] = {{{elements(f, "{}")}}};',
    'c-string': lambda f: f'char packet_bytes[] =\n{escaped(f)};',
    'c-words': lambda f: 'uint32_t p[] = {' + ', '.join(f'{w:#x}u' for w, in struct.iter_unpack('>I', f[14:])) + '};',
    'xxd-i': lambda f: f'unsigned char p_bin[] = {{\n{elements(f)}\n}};\nunsigned int p_bin_len = {len(f)};',
    'repr': repr,
    'repr-in-a-narrow-terminal': lambda f: '\n'.join(repr(f)[at:at + 41] for at in range(0, len(repr(f)), 41)),
    'bytearray': lambda f: f'frame = {bytearray(f)!r}  # from the test bench',
    'pprint': lambda f: pprint.pformat(f, width=30),
    'fromhex': lambda f: f"frame = bytes.fromhex('{f.hex()}')",
    'hexlify': lambda f: repr(f.hex().encode()),
    'list': lambda f: f'bytes({list(f)})',
    'verilog': lambda f: f"localparam [{8 * len(f) - 1}:0] PACKET = {8 * len(f)}'h{f.hex()};",
    'verilog-array': lambda f: "byte p[] = '{" + elements(f, "8'h{:x}") + '};',
}


@pytest.mark.parametrize('form', FORMS.values(), ids=FORMS)
def test_every_packet_of_a_text_is_checked(form):
    assert icrcs(form(SEND)) == ['good']
    assert icrcs('\n'.join(map(form, [SEND, BAD_ACK, ACK]))) == ['good', 'bad', 'good']


def test_packets_need_no_separator_and_may_differ_in_framing():
    assert icrcs((with_fcs(SEND) + BAD_ACK).hex()) == ['good', 'bad']
    assert icrcs(repr([SEND, BAD_ACK])) == ['good', 'bad']
    assert icrcs('\n'.join(map(bytes.hex, [NATIVE, NATIVE[:-2], SEND, NATIVE]))) == ['good'] * 4


def test_a_repr_may_be_an_argument():
    assert rdmascope('check', '--hex', repr(ACK)).returncode == 0


def test_a_cut_packet_does_not_swallow_the_next_line():
    assert icrcs(f'{SEND[:60].hex()}\n{ACK.hex()}') == ['unchecked', 'good']


def test_a_packet_in_a_payload_is_not_a_packet():
    outer = roce(1, 2, 4, 0x11, 7, ACK + bytes(2))
    assert icrcs(f'{outer[:54].hex()}\n{outer[54:].hex()}') == ['good']


def test_other_traffic_between_packets_is_counted():
    result = report('check', '--hex', '-', stdin='\n'.join(map(bytes.hex, [ARP, SEND, ARP, ACK])).encode())
    assert [packet['frame'] for packet in result['packets']] == [2, 4]
    assert [(s['kind'], s['count']) for s in result['skipped']] == [('arp', 2)]


@pytest.mark.parametrize('text, words', [
    (with_fcs(ACK).hex(), 'valid Ethernet FCS'), (ACK.hex() + '01020304', 'not a valid one'),
    (ACK.hex() + '00' * 6, 'zeros'), (NATIVE.hex(), 'VCRC')])
def test_a_trailer_is_explained(text, words):
    done = rdmascope('check', '--hex', text)
    assert done.returncode == 0 and words in done.stdout


@pytest.mark.parametrize('text, cause', [
    (f'{ACK.hex()}\n{ACK[20:].hex()}', 'line 2 of the hex: 42 surplus bytes'),
    (f'{ACK[:20].hex()}\n{ACK.hex()}', 'line 1 of the hex: 20 surplus bytes'),
    (offset_dump(ACK + b'surplus'), '7 surplus bytes'),
    (offset_dump(ACK) + SEND.hex(), 'line 5 of the hex: it has no offset'),
    ("\nb'\\x45\\x00", 'line 2 of the hex: this string does not end'),
    ('uint8_t p[] = {0x45, 256};', 'does not fit'), ('uint8_t p[] = {45, 0c};', "'0c'")])
def test_no_byte_is_ignored_or_guessed_at(text, cause):
    assert cause in refusal('check', '--hex', '-', stdin=text.encode())


def bus_words(frame, size, fill):
    words = [frame[at:at + size][::-1].hex() for at in range(0, len(frame), size)]
    return words[:-1] + [words[-1].rjust(2 * size, fill) if fill else words[-1]]


@pytest.mark.parametrize('size', [4, 8, 64])
@pytest.mark.parametrize('fill', ['', '0', 'x', '5'])
def test_bus_words_are_read_in_reversed_byte_order(size, fill):
    for separator in '\n', ' ':
        text = '\n'.join(separator.join(bus_words(frame, size, fill)) for frame in (SEND, BAD_ACK))
        assert icrcs(text, '--hex-reverse', size) == ['good', 'bad']


def test_reversed_words_are_recognised_and_the_option_is_named():
    text = '\n'.join(f"64'h{word}" for word in bus_words(SEND, 8, '0'))
    assert '--hex-reverse 8' in refusal('check', '--hex', '-', stdin=text.encode())
