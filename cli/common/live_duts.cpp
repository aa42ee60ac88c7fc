#include "cli/common/live_duts.hpp"

#include "cli/common/live.hpp"
#include "engine/base/errors.hpp"

namespace rdmascope::cli {

std::vector<replay::Hosts> host_pairs(const DeviceArguments& arguments) {
    if (arguments.addresses.size() != arguments.peers.size())
        throw InputError{"--address and --peer must name as many addresses as each other"};
    std::vector<replay::Hosts> pairs(arguments.addresses.size());
    for (std::size_t at = 0; at < pairs.size(); ++at) {
        pairs[at].ours.address = host_address("--address", arguments.addresses[at]);
        pairs[at].peer.address = host_address("--peer", arguments.peers[at]);
        check_pair(pairs[at].ours.address, pairs[at].peer.address);
        if (at > 1 || (at == 1 && pairs[0].ours.address.is_ipv4() == pairs[1].ours.address.is_ipv4()))
            throw InputError{"--address and --peer take at most one address of each IP version"};
    }
    return pairs;
}

replay::DevicePlace device_on(const replay::LinkName& link, const DeviceArguments& arguments,
                              std::optional<Duration> timeout) {
    if (arguments.agent.empty())
        throw InputError{"a device on a link needs --agent, where its rdmascope-agent listens"};
    if (arguments.token.empty())
        throw InputError{"--agent needs the token that the agent printed, in RDMASCOPE_TOKEN or --token"};
    if (link.is_interface() && arguments.addresses.empty())
        throw InputError{"on an interface nothing is sent without both --address and --peer"};
    check_own_mac(arguments.macs.ours, link);
    return {link, arguments.agent, arguments.token, arguments.macs, patience_for_room(timeout)};
}

void refuse_device_options(const DeviceArguments& arguments) {
    if (!arguments.agent.empty() || arguments.macs.ours || arguments.macs.peer)
        throw InputError{"--agent, --mac and --peer-mac need a target that is a link"};
}

}  // namespace rdmascope::cli
