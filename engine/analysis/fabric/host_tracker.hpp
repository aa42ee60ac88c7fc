// Measures how fast and how promptly each host sends. A host's QPs take turns on its link, so no flow shows that alone.
#pragma once

#include <unordered_map>

#include "engine/analysis/flow/flow.hpp"
#include "engine/base/histogram.hpp"

namespace rdmascope {

/// A host's rates over short runs of packets during which it had more to send.
class BurstRates {
public:
    void add(const Pace& run);
    std::uint64_t runs() const { return times_.count(); }

    /// The rate in bits a second that this share of the runs reaches.
    double reached_by(double share) const;

private:
    Histogram times_;  ///< that a fixed number of bytes would take
};

struct Host {
    Time latest_sent{};  ///< like all here, of packets with payload
    Time latest_received{};
    HostId latest_sender{};  ///< to this host
    std::uint32_t run_packets = 0;
    Pace run;
    bool is_run_hindered = false;
    bool sends_cnps = false;
    std::uint64_t interleaved = 0;  ///< how often another sender's packet came in the middle of a message to this host

    BurstRates free_rates;
    BurstRates hindered_rates;  ///< while a pause, congestion control or another sender may have set the rate
    Histogram idle_times;       ///< before messages, when the host had neither sent nor received for a while
    Address address;

    /// The median of the runs, in bits a second. Nothing if there are too few.
    std::optional<double> burst_rate() const;
};

class HostTracker {
public:
    /// The flow has just counted this packet. False if there is no room for one of its hosts.
    bool follow(Flow& flow, const Observed& on, bool may_be_paused);

    /// The first stands for all hosts that are not followed.
    std::span<const Host> hosts() const { return hosts_; }
    const Host& operator[](HostId id) const { return hosts_[raw(id)]; }
    const Host* find(const Address& address) const;

private:
    struct Hash {
        std::size_t operator()(const Address& address) const noexcept { return address.hash(); }
    };

    HostId identify(const Address& address);
    void follow_payload(Flow& flow, const Observed& on, bool may_be_paused);
    void follow_cnp(Flow& flow, const Observed& on);

    std::vector<Host> hosts_{Host{}};
    std::unordered_map<Address, HostId, Hash> ids_;
};

}  // namespace rdmascope
