// Chooses the connections that give their memory back, and when. docs/limits.md describes the choice to users.
#pragma once

#include "engine/analysis/flow/ended.hpp"

namespace rdmascope {

struct KeptConnections {
    std::size_t ended = limits::ended_connections.max;     ///< that stay in memory although they have ended
    std::size_t all = limits::idle_connections.max;        ///< in memory, before idle ones are released
    std::size_t troubled = limits::released_troubles.max;  ///< released ones whose root causes stay open
};

/// Nothing is released before it has been silent for this long, which is more than the usual ACK timeout.
inline constexpr Duration shortest_release_silence = std::chrono::milliseconds{100};

/// No timer of CM, of a MAD or of a storage protocol is usually this long.
inline constexpr Duration final_silence = std::chrono::minutes{2};

/// Memory is counted as a load, to which a flow or a MAD transaction adds 1, and a CM attempt 2.
class ReleasePolicy {
public:
    static constexpr std::size_t load_of_an_attempt = 2;

    ReleasePolicy(ConnectionTable& table, const KeptConnections& kept);

    const KeptConnections& kept() const { return kept_; }

    bool is_due(std::size_t load) const { return load >= due_at_; }

    /// The flows that have waited for their peers for long enough. Only a flow with a connection can be chosen.
    std::vector<Flow*> unpaired_for_good(Time now) const;

    Ended choose(Time now, std::size_t load);

    /// Sets when the next search is due, from the loads before and after a release.
    void plan_next(std::size_t load_before, std::size_t load);

    /// For the first packet of a flow: whether it continues a flow that was released because it was idle. If so, the
    /// capture has more open connections than are kept, and from now on more are kept.
    bool resumes(const Flow& flow, Psn psn);

private:
    std::size_t full_load() const { return 2 * kept_.all; }

    /// A search visits every connection, so it makes this much room at once.
    std::size_t step() const { return full_load() / 4; }

    std::size_t due_after(std::size_t load, std::size_t growth) const;
    void remember_idle(const Connection& connection);

    ConnectionTable& table_;
    KeptConnections kept_;
    std::size_t due_at_;
    std::vector<std::uint32_t> idle_marks_;  ///< hashes of a flow's key and next PSN; a new one may replace an old one
};

}  // namespace rdmascope
