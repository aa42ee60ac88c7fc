"""NVMe-oF, NFS, iSER and SMB Direct: recordings of Linux, as several taps see them and as tshark does."""
import random

import pytest

from storage import ISER, NFS3, SMB_DIRECT, STORAGE, connected, recorded
from support import SHARED, fields, needs_shared, rdmascope, report, tool, write_pcap

CAUSES = {
    'nvme-healthy': None, 'nvme-slow-device': None, 'nvme-slow-network': None, 'nfs-healthy': None,
    'nvme-wrong-nqn': ('nvme-connect-refused', 'nqn.2026-01.io.test:typo'),
    'nvme-host-not-allowed': ('nvme-connect-refused', 'nqn.2026-01.io.test:host2'),
    'nvme-rejected-by-cm': ('nvme-connect-refused', 'invalid ORD'),
    'nvme-io-error': ('nvme-command-failed', 'Write of LBA 256'),
    'nvme-device-hangs': ('nvme-command-timeout', '11 commands'),
    'nfs-errors': ('nfs-error', 'NFS4ERR_NOSPC'),
    'nfs-not-exported': ('rpc-denied', 'AUTH_BADCRED'),
}
HEALTHY = ['nvme-healthy', 'nvme-slow-device', 'nvme-with-loss', 'nfs-healthy']
OURS = ['rdmascope.op', 'rdmascope.op.request_in', 'rdmascope.op.code', 'rdmascope.op.start']


def capture(name):
    return STORAGE / f'{name}.pcap.gz'


def counts(checked):
    return {it['name']: (it['count'], it['failed'], it['unanswered']) for it in checked['operations']}


def split(checked, name):
    operation = next(it for it in checked['operations'] if it['name'] == name)
    return [operation[part]['median'] for part in ('latency', 'server_time', 'network_time')]


def side_by_side(path, *stock):
    """For each frame, our fields and those of the stock dissectors."""
    return [(number, frame[:len(OURS)], frame[len(OURS):])
            for number, frame in enumerate(fields(path, *OURS, *stock, options=['-2']), 1)]


@pytest.mark.parametrize('name', CAUSES)
def test_the_first_root_cause(name):
    causes = report('check', capture(name))['root_causes']
    if CAUSES[name] is None:
        assert causes == []
    else:
        assert causes[0]['id'] == CAUSES[name][0] and CAUSES[name][1] in causes[0]['message']


def test_the_summary_says_which_part_dominates():
    assert 'Read: the target takes most of the time' in rdmascope('check', capture('nvme-slow-device')).stdout
    assert 'Read: the network takes most of the time' in rdmascope('check', capture('nvme-slow-network')).stdout
    assert 'the target takes most' in rdmascope('check', '--format', 'html', capture('nvme-slow-device')).stdout
    assert split(report('check', capture('nvme-slow-device')), 'Write')[1] == pytest.approx(0.2, rel=0.03)


def test_the_split_is_the_same_at_the_server(tmp_path):
    """The wire adds 20 ms each way from the first slow ACK on. At the server, its packets pass that much earlier."""
    records = recorded('nvme-slow-network', tmp_path)
    moved = sorted((time + (20_000 if frame[29] == 2 else -20_000), frame) for time, frame in records[170:305])
    at_client = report('check', write_pcap(tmp_path / 'client.pcap', records[170:305]))
    at_server = report('check', write_pcap(tmp_path / 'server.pcap', moved))
    for name in 'Read', 'Write':
        assert split(at_server, name) == pytest.approx(split(at_client, name), rel=0.02)
        assert split(at_server, name)[2] > 0.04


@pytest.mark.parametrize('name', ['nvme-healthy', 'nvme-io-error', 'nvme-wrong-nqn', 'nvme-host-not-allowed'])
def test_nvme_agrees_with_tshark(name):
    frames = side_by_side(capture(name), 'nvme.cmd_pkt', 'nvme.fabrics.cmd_pkt', 'nvme.cqe.status.sct',
                          'nvme.cqe.status.sc', 'nvme.cmd.slba', '_ws.col.Info')
    compared = 0
    for number, (operation, request, code, start), (command, fabrics_command, sct, sc, lba, info) in frames:
        if 'CQE for' in info:
            assert operation and info.partition('CQE for ')[2].startswith(operation), number
            assert (request, int(code, 0)) == (command or fabrics_command, int(sct, 0) << 8 | int(sc, 0)), number
            compared += 1
        if lba:
            assert int(start) == int(lba, 0), number
    assert compared > 0


@pytest.mark.parametrize('name', ['nfs-healthy', 'nfs-errors'])
def test_nfs_agrees_with_tshark(name):
    frames = side_by_side(capture(name), 'rpcordma.xid', 'rpc.msgtyp', 'nfs.nfsstat4', 'nfs.procedure_v4',
                          '_ws.col.Info')
    replies = [(ours, stock) for _, ours, stock in frames if stock[1] == '1' and stock[3] == '1']
    for (operation, request, code, _), (xid, _, statuses, _, info) in replies:
        assert frames[int(request) - 1][2][0] == xid
        assert int(code, 0) == int(statuses.split('|')[0])
        assert operation in info.partition('[' + operation)[0] or 'PUTFH Status' in info
    calls = sum(it[0] for it in counts(report('check', capture(name))).values())
    assert calls == len(replies) + 1 > 25  # with the NULL call


@pytest.mark.parametrize('built, protocol, cause, status, start', [
    (NFS3, 'nfs', 'nfs-error', 'nfs.status3', 'nfs.offset3'),
    (ISER, 'iser', 'iser-command-failed', 'scsi.sns.key', 'scsi_sbc.rdwr10.lba'),
    (SMB_DIRECT, 'smb-direct', 'smb-error', 'smb2.nt_status', 'smb2.file_offset')], ids=['nfs3', 'iser', 'smb-direct'])
def test_built_exchanges_agree_with_tshark(built, protocol, cause, status, start, tmp_path):
    path = write_pcap(tmp_path / 'built.pcap', connected(*built))
    frames = side_by_side(path, status, start)
    (read, (_, read_start)), (write, (write_status, _)) = frames[7][1:], frames[13][1:]
    assert (read[0].lower(), int(read[3])) == ('read', int(read_start)) == ('read', 4096)
    assert (write[0].lower(), write[1], write[3]) == ('write', '12', '8192')
    assert int(write[2], 0) >> (16 if protocol == 'iser' else 0) == int(write_status, 0) != 0
    for records in connected(*built), connected(*built)[7:]:
        checked = report('check', write_pcap(path, records))
        assert [it['protocol'] for it in checked['connections']] == [protocol]
        assert [it['id'] for it in checked['root_causes']] == [cause]


def test_a_write_of_several_packets_and_its_transfers_are_linked():
    frames = fields(capture('nvme-io-error'), 'rdmascope.op', 'rdmascope.op.reply_in', 'rdmascope.op.outcome',
                    options=['-2'])
    assert frames[197] == ['Write', '204', 'failed'] and frames[177] == ['Read', '182', '']


@pytest.mark.parametrize('name, first, cause', [
    ('nvme-io-error', 176, 'nvme-command-failed'), ('nvme-io-error', 186, 'nvme-command-failed'),
    ('nvme-device-hangs', 135, 'nvme-command-timeout'), ('nfs-errors', 300, 'nfs-error')])
def test_a_late_start_finds_the_same_failures(name, first, cause, tmp_path):
    checked = report('check', write_pcap(tmp_path / 'late.pcap', recorded(name, tmp_path)[first - 1:]))
    assert checked['root_causes'][0]['id'] == cause
    bad = [{kind: it[1:] for kind, it in counts(each).items() if any(it[1:])}
           for each in (checked, report('check', capture(name)))]
    assert bad[0] == bad[1]


@pytest.mark.parametrize('name', HEALTHY)
def test_what_the_capture_misses_invents_nothing(name, tmp_path):
    records, whole = recorded(name, tmp_path), counts(report('check', capture(name)))
    for seed in range(8):
        chance = random.Random(seed)
        kept = [it for it in records[chance.randrange(len(records) // 2):] if chance.random() > 0.03 * (seed + 1)]
        found = counts(report('check', write_pcap(tmp_path / 'lossy.pcap', kept)))
        assert found and all(it[0] <= whole[kind][0] and it[1:] == (0, 0) for kind, it in found.items()), seed


@needs_shared
@pytest.mark.parametrize('name', ['nvme-io-error', 'nfs-errors'])
def test_every_reframed_shape_has_the_same_operations(name, tmp_path):
    def totals(checked):
        return [sum(column) for column in zip(*counts(checked).values())]

    recorded(name, tmp_path)
    tool('/usr/bin/python3', SHARED / 'tools/reframe', tmp_path / f'{name}.pcap', tmp_path / 'shapes')
    original = report('check', capture(name))
    for shape in (tmp_path / 'shapes').iterdir():
        essence = totals if 'snaplen' in shape.name else counts
        assert essence(report('check', shape)) == essence(original), shape.name


@pytest.mark.parametrize('name', ['nvme-wrong-nqn', 'nvme-io-error', 'nvme-rejected-by-cm', 'nfs-errors'])
def test_an_anonymised_capture_has_no_name_and_no_status(name, tmp_path):
    assert rdmascope('rewrite', capture(name), tmp_path / 'out.pcap', '--anonymise').returncode == 0
    assert b'nqn.' not in (tmp_path / 'out.pcap').read_bytes()
    checked = report('check', tmp_path / 'out.pcap')
    assert checked['operations'] == []
    for connection in checked['connections']:
        assert name.startswith(connection['protocol'].removesuffix('-of'))
        assert connection['session']['settings'] == {} and connection['reject_data'] is None
        assert connection['verdict'] == 'rejected' or 'cannot show whether' in connection['summary']


@needs_shared
@pytest.mark.parametrize('name, operation, count', [
    ('ib-nfs-rdma-midstream-send-inv', 'LOOKUP', 16), ('rocev2-mlx-nvmeof-discover-reordered', 'Property Get', 5),
    ('rocev2-mlx-nvmeof-send-after-dreq', 'Connect', 1), ('rocev2-rxe-nvmeof-read', 'Write', 2)])
def test_public_captures_of_other_stacks(name, operation, count):
    checked = report('check', SHARED / f'captures/public/{name}.pcap')
    (found,) = [it for it in checked['operations'] if it['name'] == operation]
    assert (found['count'], found['unknown'], checked['root_causes']) == (count, 0, [])


def test_other_applications_have_no_protocol_but_their_replies_are_timed():
    checked = report('check', STORAGE.parent / 'rxe/rping-ipv4.pcap')
    (connection,) = checked['connections']
    assert (checked['operations'], connection['protocol']) == ([], None)
    assert connection['exchanges']['latency']['samples'] == 6


def test_a_selection_limits_the_operations():
    assert set(counts(report('check', capture('nvme-io-error'), '--connection', '1'))) == {'Connect', 'Read', 'Write'}
