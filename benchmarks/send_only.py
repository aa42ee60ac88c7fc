"""Does nothing but hand frames to the kernel, as `replay --raw` does. So this is the least time that it can take.

It sends on `near`, which only the network namespace of bench.veth_pair() has. Arguments: a pcap, and the number of
frames to send. The first frames of the pcap are sent again and again.
"""
import ctypes
import socket
import struct
import sys

BATCH = 64


class Part(ctypes.Structure):
    """struct iovec"""
    _fields_ = [('base', ctypes.c_char_p), ('size', ctypes.c_size_t)]


class Header(ctypes.Structure):
    """struct msghdr"""
    _fields_ = [('name', ctypes.c_void_p), ('name_size', ctypes.c_uint), ('parts', ctypes.POINTER(Part)),
                ('part_count', ctypes.c_size_t), ('control', ctypes.c_void_p), ('control_size', ctypes.c_size_t),
                ('flags', ctypes.c_int)]


class Message(ctypes.Structure):
    """struct mmsghdr"""
    _fields_ = [('header', Header), ('sent', ctypes.c_uint)]


def first_frames(path: str) -> list[bytes]:
    with open(path, 'rb') as file:
        file.read(24)
        return [file.read(struct.unpack('<4I', file.read(16))[2]) for _ in range(BATCH)]


def main(path: str, count: int) -> None:
    parts = [Part(frame, len(frame)) for frame in first_frames(path)]
    messages = (Message * BATCH)(*(Message(Header(parts=ctypes.pointer(part), part_count=1)) for part in parts))
    sendmmsg = ctypes.CDLL(None, use_errno=True).sendmmsg
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
        link.bind(('near', 0))
        while count > 0:
            sent = sendmmsg(link.fileno(), messages, min(count, BATCH), 0)
            if sent < 0:
                raise OSError(ctypes.get_errno(), 'sendmmsg has failed')
            count -= sent


if __name__ == '__main__':
    main(sys.argv[1], int(sys.argv[2]))
