// Tells a packet that the network lost from one that the downstream capture merely missed.
#pragma once

#include "engine/comparison/matching.hpp"

namespace rdmascope {

enum class Fate : std::uint8_t {
    lost,      ///< it had to be sent again, or nothing would show if it had arrived
    harmless,  ///< the two ends went on without asking for it again
    arrived,   ///< its only transmission was answered
};

class Fates {
public:
    Fates(const Sightings& first, const Sightings& second);

    /// For a packet that only the capture `upstream` holds. `due` is when the other should have seen it, by its own
    /// clock.
    Fate judge(const Match& match, std::size_t upstream, Time due) const;

private:
    /// What one capture shows of packets that were sent again.
    class Retries {
    public:
        explicit Retries(const Sightings& sightings);

        /// Whether a requester soon afterwards goes back to this PSN or an earlier one.
        bool go_back_to(const HostRoute& hosts, Qpn dest_qp, Psn psn, Time after) const;
        bool repeat_a_mad(const HostRoute& hosts, Time after) const;

    private:
        struct Run {
            Time time{};
            Psn first;
        };

        std::map<std::pair<HostRoute, Qpn>, std::vector<Run>> runs_;
        std::map<HostRoute, Time> latest_mad_;  ///< with the lower address first
    };

    std::array<const Sightings*, 2> captures_;
    std::array<Retries, 2> retries_;
};

}  // namespace rdmascope
