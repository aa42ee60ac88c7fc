"""The applications that the diagnosis benchmark runs in the lab, with their parameters drawn at random."""
import enum
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

PATH_MTUS = (256, 512, 1024, 2048, 4096)
ROCE_OVERHEAD = 80  # the bytes of an IP packet around its payload, at most


class Host(enum.Enum):
    SERVER = 1
    CLIENT = 2

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def mac(self) -> str:
        return f'02:00:00:00:00:0{self.value}'

    @property
    def peer(self) -> 'Host':
        return Host(3 - self.value)

    def address(self, ip_version: int) -> str:
        return f'192.0.2.{self.value}' if ip_version == 4 else f'2001:db8::{self.value}'


@dataclass
class Setting:
    """What every application of one recording has to fit."""
    kernel: str
    ip_version: int
    link_mtu: int
    path_mtu: int  # CM ignores this, and takes the largest that the link carries
    size: int      # of a message
    messages: int  # each host sends at least this many packets

    @property
    def gid_index(self) -> int:
        return 1 if self.ip_version == 4 else 2


@dataclass
class Application:
    name: str
    server: str
    client: str
    ack_timeout: float  # in seconds
    uses_cm: bool = False
    requesters: tuple[Host, ...] = (Host.SERVER, Host.CLIENT)


ApplicationMaker = Callable[[Random, Setting], Application]


def path_mtus_within(link_mtu: int) -> list[int]:
    return [mtu for mtu in PATH_MTUS if mtu + ROCE_OVERHEAD <= link_mtu]


def draw_setting(dice: Random) -> Setting:
    link_mtu = dice.choice((1500, 1500, 4400, 9000))
    path_mtu = dice.choice(path_mtus_within(link_mtu))
    size = dice.choice((2 ** dice.randint(5, 13), round(2 ** dice.uniform(5, 13))))
    return Setting(dice.choice(('6.1', '6.12')), dice.choice((4, 6)), link_mtu, path_mtu, min(size, 8 * path_mtu),
                   dice.randint(12, 40))


def ack_timeout_of(exponent: int) -> float:
    return 4.096e-6 * (1 << exponent)


def rping(_: Random, setting: Setting) -> Application:
    common = f'-S {setting.size} -a {Host.SERVER.address(setting.ip_version)}'
    # rdma_cm chooses the ACK timeout. Linux 6.2 made it shorter.
    timeout = ack_timeout_of(19 if setting.kernel == '6.1' else 17)
    return Application('rping', f'rping -s {common}', f'rping -c -C {setting.messages} {common}', timeout, True)


def pingpong(dice: Random, setting: Setting) -> Application:
    name, options = dice.choice((('ibv_rc_pingpong', ''), ('ibv_rc_pingpong', ''), ('ibv_srq_pingpong', ' -q 3')))
    command = f'{name}{options} -e -g {setting.gid_index} -m {setting.path_mtu} -s {setting.size} -n {setting.messages}'
    return Application(name, command, f'{command} {Host.SERVER.address(4)}', ack_timeout_of(14))


def perftest(dice: Random, setting: Setting, names: tuple[str, ...] = (), options: str = '') -> Application:
    name = dice.choice(names or ('ib_write_bw', 'ib_write_bw', 'ib_read_bw', 'ib_send_bw', 'ib_atomic_bw',
                                 'ib_read_lat', 'ib_send_lat'))
    exponent = dice.randint(15, 17)
    words = [name, f'-F -x {setting.gid_index} -m {setting.path_mtu} -u {exponent} -n {setting.messages}']
    if name != 'ib_write_bw':
        words.append('-e')  # It sleeps while it waits, which perftest cannot do for WRITEs.
    if name != 'ib_atomic_bw':
        words.append(f'-s {setting.size}')
    if name.endswith('_bw'):
        words.append(f'-t {dice.choice((1, 2, 4, 8))}')
    command = ' '.join([*words, options]).strip()
    return Application(name, command, f'{command} {Host.SERVER.address(4)}', ack_timeout_of(exponent),
                       requesters=tuple(Host) if name == 'ib_send_lat' else (Host.CLIENT,))


def perftest_with_several_qps(dice: Random, setting: Setting) -> Application:
    return perftest(dice, setting, ('ib_write_bw', 'ib_read_bw'), f'-q {dice.randint(2, 3)}')


def draw_application(dice: Random, setting: Setting) -> Application:
    """One that can be left hanging: it does not keep both guests busy while it waits."""
    makers: list[ApplicationMaker] = [rping, rping, pingpong, pingpong, perftest, perftest, perftest,
                                      perftest_with_several_qps]
    return dice.choice(makers)(dice, setting)


def draw_polling_application(dice: Random, setting: Setting) -> Application:
    """These use CM over IPv4, and poll without a pause in both guests."""
    setting.ip_version = 4
    size = min(setting.size, 1024)
    name, options, server_option = dice.choice((
        ('ucmatose', f'-c {dice.randint(1, 4)} -C 5 -S {size}', '-s '),
        ('udaddy', f'-C 5 -S {size}', '-s '),
        ('ib_write_bw', f'-F -R -n {setting.messages} -s {setting.size} -t 4', '')))
    command = f'{name} {options}'
    return Application(name, command, f'{command} {server_option}{Host.SERVER.address(4)}', ack_timeout_of(19), True)
