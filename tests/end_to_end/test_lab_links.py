"""A guest on a socket link whose other end stops reading, goes away, or has a MAC address that we might choose."""
import time

from live import KERNELS, Background, far_socket, fill_far_socket, guest_with_agent, waiting_frames, wire
from support import PROGRAM, RPING, read_pcap, report, roce

MAC = '02:00:00:00:00:02'


def test_linux_with_a_common_mac_is_replayed_against():
    with wire('socket') as link, guest_with_agent(link, KERNELS[0], '192.0.2.1', '--mac', MAC) as device:
        assert report('replay', RPING, *device, '--address', '192.0.2.2', '--peer', '192.0.2.1')['outcome'] == 'matched'


def test_the_lab_records_only_what_crossed_and_names_a_mac_collision(tmp_path):
    """The guest asks for a host once a second: first with nobody at the other end, then while that is not reading."""
    with wire('socket') as link, Background(
            PROGRAM, 'lab', KERNELS[0], '--on', link.near, '--address', '10.0.0.1', '--mac', MAC,
            '--record', tmp_path / 'seen.pcap', '--run', 'ping -c 100 10.0.0.9') as lab:
        lab.line_with('PING')
        time.sleep(2)
        with far_socket(link) as peer:
            fill_far_socket(link)
            time.sleep(2)
            arrived = [*waiting_frames(peer), peer.recv(2048)]
            from_its_own_mac = roce(2, 1, 4, 0x11, 0)
            peer.sendto(from_its_own_mac, f'{link.folder}/near')
            lab.line_with(f'the same MAC address as we do, {MAC}')
            assert lab.stop() == 0
            arrived += waiting_frames(peer)
    assert [frame for _, frame in read_pcap(tmp_path / 'seen.pcap') if frame != from_its_own_mac] == arrived
