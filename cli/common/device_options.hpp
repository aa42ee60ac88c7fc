// The options that reach a real device, for the commands that keep a rig.
#pragma once

#include "cli/common/live_duts.hpp"
#include "cli/common/options.hpp"

namespace rdmascope::cli {

inline void add_device_options(CLI::App& command, DeviceArguments& device) {
    put_in_group(
        "Target",
        {add_values(command, "--address", device.addresses, parse_address, an_address,
                    "Our live address; one of each IP version may be given")
             ->type_name("ADDRESS"),
         add_values(command, "--peer", device.peers, parse_address, an_address, "The target's, in the same order")
             ->type_name("ADDRESS"),
         add_value(command, "--mac", device.macs.ours, parse_mac, a_mac,
                   "Our MAC address on a socket (default: one that the peer does not have)")
             ->type_name("MAC"),
         add_value(command, "--peer-mac", device.macs.peer, parse_mac, a_mac,
                   "With a link: the target's MAC address, or its router's (default: ask for it)")
             ->type_name("MAC"),
         command.add_option("--agent", device.agent, "With a link: where the target's agent listens")
             ->type_name("HOST:PORT|unix:PATH"),
         command.add_option("--token", device.token, "The token that the agent printed")
             ->envname("RDMASCOPE_TOKEN")
             ->type_name("TOKEN")});
}

}  // namespace rdmascope::cli
