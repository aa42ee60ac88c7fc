// Makes the rig that --to names, for the commands that run many times against one target.
#pragma once

#include "replay/target/live_dut.hpp"

namespace rdmascope::cli {

struct DeviceArguments {
    std::vector<Address> addresses;  ///< at most one of each IP version, as are the peers
    std::vector<Address> peers;
    replay::GivenMacs macs;
    std::string agent;
    std::string token;
};

/// The pairs that --address and --peer make. Throws if they make none of one of their addresses.
std::vector<replay::Hosts> host_pairs(const DeviceArguments& arguments);

/// Throws, naming the option, if something that a device needs is missing.
replay::DevicePlace device_on(const replay::LinkName& link, const DeviceArguments& arguments,
                              std::optional<Duration> timeout);

/// Throws if there are options for a device, since no target is one.
void refuse_device_options(const DeviceArguments& arguments);

}  // namespace rdmascope::cli
