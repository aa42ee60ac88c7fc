"""The faults that the diagnosis benchmark draws: how the lab causes each one, and what a capture needs to show it."""
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from diagnosis_evidence import NAK, RNR_NAK, Capture, stalled
from diagnosis_programs import (Application, ApplicationMaker, Host, Setting, ack_timeout_of, draw_application,
                                draw_polling_application, draw_setting, path_mtus_within, perftest, pingpong, rping)

NO_CAUSE = 'none'
TIME_TO_START = 5     # seconds, until both applications run
THREE_CM_TRIES = 15   # seconds
DREQ = 0x15


@dataclass
class Fault:
    cause: str  # the id of the true root cause
    application: Application
    options: list[str]  # for 'rdmascope record'
    is_shown_by: Callable[[Capture], bool]
    duration: float = 40


def time_to_stall(application: Application) -> float:
    """Long enough for several retries."""
    return round(max(1.5, 4.5 * application.ack_timeout), 1)


def lasting_fault(dice: Random, setting: Setting, application: Application, sender: Host) -> tuple[str, list[str]]:
    """The packets of `sender` from a random moment on, and the options that end the recording."""
    first = dice.choice((1, dice.randint(2, setting.messages - 2)))
    hits_set_up = application.uses_cm and first <= 2
    wait = THREE_CM_TRIES if hits_set_up else time_to_stall(application)
    return f'ethernet.source={sender.mac},nth:{first}-', ['--stop-after-fault', str(wait)]


def draw_wrong_mac(dice: Random, *more: str) -> str:
    return dice.choice(('00:00:00:00:00:00', *more, *(f'02:00:00:00:{dice.randint(1, 255):02x}:01',) * 2))


def has_wrong_mac(capture: Capture) -> bool:
    return bool(stalled(capture.packets)) and any(it.destination_mac != it.sender.peer.mac for it in capture.packets)


def is_undisturbed(capture: Capture) -> bool:
    """rxe can retransmit although nothing is lost, above all on a busy machine. Such a run is not clean."""
    return not capture.has_recovery() and not capture.has_nak(RNR_NAK)


def clean(dice: Random, setting: Setting) -> Fault:
    application = dice.choice((draw_application, draw_application, draw_polling_application))(dice, setting)
    return Fault(NO_CAUSE, application, dice.choice(('', '', '--delay 0.002')).split(), is_undisturbed)


def random_loss(dice: Random, setting: Setting) -> Fault:
    application = draw_application(dice, setting)
    # The last messages are spared, because a peer that has finished no longer answers retransmissions.
    places = sorted(dice.sample(range(1, 3 * setting.messages // 2), dice.randint(1, 5)))
    return Fault('packet-loss', application, ['--drop', ','.join(map(str, places))], Capture.has_recovery)


def cut_link(dice: Random, setting: Setting) -> Fault:
    application = draw_application(dice, setting)
    options = ['--cut', str(dice.randint(6, 2 * setting.messages - 4)),
               '--stop-after-fault', str(time_to_stall(application))]
    return Fault('path-down', application, options, lambda it: bool(stalled(it.sent())))


def rejecting_router(reason: str, cause: str, dice: Random, setting: Setting) -> Fault:
    application = draw_application(dice, setting)
    packets, ending = lasting_fault(dice, setting, application, dice.choice((Host.CLIENT, Host.CLIENT, Host.SERVER)))
    return Fault(cause, application, ['--reject', f'{reason}@{packets}', *ending], lambda it: it.has_icmp_error)


def narrow_hop(is_silent: bool, dice: Random, setting: Setting) -> Fault:
    mtu = dice.choice((1280, 1450, 1500, 1500, 2000))
    setting.link_mtu, setting.path_mtu = dice.choice((4400, 9000)), dice.choice((2048, 4096))
    setting.size = dice.choice((4096, 8192, dice.randint(2048, 10000), dice.randint(2048, 10000)))
    application = draw_application(dice, setting)
    options = ['--drop', f'longer:{mtu}'] if is_silent else ['--narrow-hop', str(mtu)]
    return Fault('network-mtu', application, [*options, '--stop-after-fault', str(time_to_stall(application))],
                 lambda it: it.has_icmp_error or it.loses_only_long_packets(mtu))


def dead_return_path(dice: Random, setting: Setting) -> Fault:
    application = draw_application(dice, setting)
    responder = dice.choice(application.requesters).peer
    packets, ending = lasting_fault(dice, setting, application, responder)
    return Fault('return-path', application, ['--drop', packets, *ending], Capture.answers_in_vain)


def mac_changed_on_the_way(dice: Random, setting: Setting) -> Fault:
    application, sender = draw_application(dice, setting), dice.choice(list(Host))
    packets, ending = lasting_fault(dice, setting, application, sender)
    options = ['--set', f'ethernet.destination={draw_wrong_mac(dice, sender.mac)}@{packets}', *ending]
    return Fault('wrong-mac', application, options, has_wrong_mac)


def wrong_neighbour_entry(dice: Random, setting: Setting) -> Fault:
    """The ping puts the server's true MAC address into the capture. rxe would not send to the client's own."""
    application, server = rping(dice, setting), Host.SERVER.address(setting.ip_version)
    entry = f'/sbin/ip neighbour replace {server} lladdr {draw_wrong_mac(dice)} dev eth0'
    application.client = f'ping -c 1 {server}; {entry}; {application.client}'
    return Fault('wrong-mac', application, [], has_wrong_mac, TIME_TO_START + THREE_CM_TRIES)


def wrong_vlan(dice: Random, setting: Setting) -> Fault:
    application = draw_application(dice, setting)
    packets, ending = lasting_fault(dice, setting, application, dice.choice(list(Host)))
    return Fault('vlan-mismatch', application, ['--tag', f'{dice.randint(2, 4094)}@{packets}', *ending],
                 lambda it: bool(stalled(it.packets)) and any(packet.is_tagged for packet in it.packets))


def killed_process(uses_cm: bool, dice: Random, setting: Setting) -> Fault:
    """A second application goes on working. The link's delay keeps both slow, so that the capture stays small."""
    setting.messages, setting.size = 5000, min(setting.size, 2 * setting.path_mtu)
    if uses_cm:
        victim, dead, options = rping(dice, setting), Host.CLIENT, ['--drop', f'mad.attribute={DREQ:#x}']
    else:
        victim, dead, options = perftest(dice, setting, ('ib_read_bw', 'ib_atomic_bw', 'ib_send_bw')), Host.SERVER, []
    survivor = f'ib_read_bw -F -e -x {setting.gid_index} -u 18 -n 5000 -t 1 -s 64 -p 18600'
    await_traffic = ('until read count </sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts && '
                     'test $count -gt 4; do sleep 0.1; done')
    life = round(dice.uniform(0.2, 3), 1)

    def script(host: Host, victims_command: str, survivors_command: str) -> str:
        kill = f'sleep {life}; kill -9 $victim; ' if host == dead else ''
        return f'{victims_command} & victim=$!; {await_traffic}; {survivors_command} & {kill}wait'

    both = replace(victim, server=script(Host.SERVER, victim.server, survivor), client=script(
        Host.CLIENT, victim.client, f'until sleep 1 && {survivor} {Host.SERVER.address(4)}; do :; done'))
    return Fault('peer-qp-gone', both, ['--delay', '0.02', *options], lambda it: it.stalls_beside_a_live_qp(dead),
                 TIME_TO_START + life + max(3, time_to_stall(victim)))


def mismatched_path_mtus(dice: Random, setting: Setting) -> Fault:
    setting.kernel = '6.12'  # Linux 6.1 does not check the length of a request against its path MTU.
    setting.path_mtu, clients_mtu = dice.sample(path_mtus_within(setting.link_mtu), 2)
    smaller = min(setting.path_mtu, clients_mtu)
    setting.size = dice.randint(smaller + 1, 6 * smaller)
    makers: list[ApplicationMaker] = [pingpong, partial(perftest, names=('ib_write_bw', 'ib_read_bw', 'ib_send_bw'))]
    application = dice.choice(makers)(dice, setting)
    application.client = application.client.replace(f'-m {setting.path_mtu}', f'-m {clients_mtu}')
    return Fault('path-mtu-mismatch', application, [], lambda it: it.has_nak(NAK) or it.has_recovery(),
                 TIME_TO_START + 3)


def too_few_receives(dice: Random, setting: Setting) -> Fault:
    common = f'ib_send_bw -F -x {setting.gid_index} -m {setting.path_mtu} -s {setting.size} -n {setting.messages}'
    application = Application('ib_send_bw', f'{common} -r {dice.randint(1, 2)}',
                              f'{common} -t {dice.randint(6, 12)} {Host.SERVER.address(4)}', ack_timeout_of(14))
    return Fault('receive-queue-empty', application, [], lambda it: it.has_nak(RNR_NAK), TIME_TO_START + 5)


def missing_access_right(dice: Random, setting: Setting) -> Fault:
    setting.ip_version = 4
    command = f'workload {dice.choice(("forbidden-read", "forbidden-atomic"))}'
    application = Application('workload', command, f'{command} {Host.SERVER.address(4)}', ack_timeout_of(19), True)
    return Fault('access-right', application, [], lambda it: it.has_nak(NAK))


def ignored_congestion_marks(dice: Random, setting: Setting) -> Fault:
    """Soft-RoCE never sends a CNP."""
    setting.messages, ect = dice.randint(80, 120), 2
    application = perftest(dice, setting, ('ib_write_bw', 'ib_send_bw'), f'--tclass={dice.choice((0, 26)) << 2 | ect}')
    first = dice.randint(1, 20)
    marked = f'ethernet.source={Host.CLIENT.mac},nth:{first}-{first + dice.randint(30, 60)}'
    return Fault('no-cnp', application, ['--mark-ecn', marked], lambda it: any(each.is_marked for each in it.packets))


# Each kind of fault, with how many of it there are in a round.
KINDS: dict[str, tuple[int, Callable[[Random, Setting], Fault]]] = {
    'clean': (3, clean),
    'random-loss': (3, random_loss),
    'cut-link': (2, cut_link),
    'router-expires': (1, partial(rejecting_router, 'ttl-expired', 'ttl-expired')),
    'router-prohibits': (1, partial(rejecting_router, 'prohibited', 'firewall')),
    'host-unreachable': (1, partial(rejecting_router, 'host-unreachable', 'path-down')),
    'narrow-hop': (1, partial(narrow_hop, False)),
    'silent-narrow-hop': (2, partial(narrow_hop, True)),
    'dead-return-path': (2, dead_return_path),
    'mac-changed': (1, mac_changed_on_the_way),
    'wrong-neighbour-entry': (1, wrong_neighbour_entry),
    'wrong-vlan': (2, wrong_vlan),
    'killed-without-cm': (1, partial(killed_process, False)),
    'killed-dreq-lost': (1, partial(killed_process, True)),
    'path-mtus-differ': (2, mismatched_path_mtus),
    'too-few-receives': (1, too_few_receives),
    'missing-access-right': (1, missing_access_right),
    'marks-ignored': (1, ignored_congestion_marks),
}
ROUND = [kind for kind, (count, _) in KINDS.items() for _ in range(count)]


@dataclass
class Draw:
    """One recording. It depends only on the seed and its number."""
    seed: int
    number: int
    kind: str = field(init=False)
    tap: Host = field(init=False)
    setting: Setting = field(init=False)
    fault: Fault = field(init=False)

    def __post_init__(self) -> None:
        round_number, place = divmod(self.number, len(ROUND))
        self.kind = Random(f'{self.seed} round {round_number}').sample(ROUND, len(ROUND))[place]
        dice = Random(f'{self.seed} draw {self.number}')
        self.tap = dice.choice(list(Host))
        self.setting = draw_setting(dice)
        self.fault = KINDS[self.kind][1](dice, self.setting)

    @property
    def name(self) -> str:
        return f'{self.number:03}-{self.kind}'

    def record_options(self) -> list[str]:
        return ['--kernel', self.setting.kernel, '--mtu', str(self.setting.link_mtu),
                '--duration', f'{self.fault.duration:.1f}', '--server', self.fault.application.server,
                '--client', self.fault.application.client, *self.fault.options]
