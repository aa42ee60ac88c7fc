// What one channel awaits from the peer. Packets are matched by kind and PSN, not by their order.
#pragma once

#include <set>

#include "replay/player/translation.hpp"

namespace rdmascope::replay {

struct Divergence {
    FrameNumber frame = 0;
    std::string expected;
    std::string got;
};

class Expectations {
public:
    explicit Expectations(const Channel& channel) : channel_{channel} {}

    /// Every step of the channel, in order, before the replay starts. `index` is its place in the plan.
    void add(std::size_t index, const Step& step);

    void on_sent(FrameNumber frame, const Transmit& transmit);
    std::optional<Divergence> on_arrival(const Arrival& arrival);

    /// The first step before `index` whose packet must come and has not.
    const Step* awaited_before(std::size_t index);

private:
    enum class Kind : std::uint8_t { request, data, ack, rnr_nak, sequence_nak, fatal_nak, cm };
    using Key = std::pair<Kind, RelativePsn>;

    struct Entry {
        std::size_t index;
        const Step* step;
        const Expect* expect;
        bool has_come = false;
    };

    static Key key_of(const Body& body, RelativePsn psn);
    bool is_met(const Entry& entry) const;
    std::optional<Divergence> match(const Arrival& arrival, const std::vector<std::size_t>& candidates);
    bool is_harmless(const Arrival& arrival, const Key& key) const;
    Divergence unexpected(const Arrival& arrival);

    Channel channel_;
    std::vector<Entry> entries_;
    std::map<Key, std::vector<std::size_t>> by_key_;
    std::size_t first_unmet_ = 0;
    RelativePsn planned_end_ = 0;  ///< of the PSNs that the steps so far show our requests to have taken
    std::set<RelativePsn> asked_again_;
    bool we_disconnect_ = false;

    RelativePsn acknowledged_before_ = 0;
    std::uint64_t responses_sent_ = 0;
    std::map<RelativePsn, FrameNumber> request_frames_;
    FrameNumber latest_frame_ = 0;
    std::set<Key> reported_;
};

}  // namespace rdmascope::replay
