// What one channel awaits from the peer. Packets are matched by kind and PSN, not by their order.
#pragma once

#include <set>

#include "replay/player/matching/status_check.hpp"
#include "replay/player/matching/translation.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

class Expectations {
public:
    struct Match {
        const Expect* met = nullptr;  ///< null for a duplicate, and for a packet that no step has
        std::optional<Divergence> divergence;
    };

    /// Only an application chooses the statuses of its replies.
    Expectations(const Channel& channel, PeerKind peer)
        : channel_{channel}, statuses_{peer == PeerKind::application ? std::make_unique<StatusCheck>() : nullptr} {}

    /// Every step of the channel, in order, before its packet can come. `index` is its place in the plan. The step must
    /// last until forget_before() has passed it.
    void add(std::size_t index, const Step& step);

    /// From now on, a packet of these steps is a duplicate that is not compared.
    void forget_before(std::size_t index);

    void on_sent(std::size_t index, const Step& step);
    Match on_arrival(const Arrival& arrival);
    void acknowledge_before(RelativePsn psn) { acknowledged_before_ = std::max(acknowledged_before_, psn); }

    bool is_all_answered() const { return channel_.is_reliable() && acknowledged_before_ >= sent_end_; }
    bool will_send_drep() const { return dreps_to_send_ > 0; }
    FrameNumber latest_frame() const { return latest_frame_; }

    /// The first step before `index` whose packet must come and has not.
    const Step* awaited_before(std::size_t index);

    /// Brings what the next steps will need into the cache.
    void prefetch_next() const;

private:
    enum class Kind : std::uint8_t { request, data, ack, rnr_nak, sequence_nak, fatal_nak, cm, mad, cnp };
    using Key = std::pair<Kind, RelativePsn>;

    struct Entry {
        std::size_t index;
        const Step* step;
        const Expect* expect;
        std::optional<RelativePsn> acknowledges;  ///< for an ACK; any later ACK also meets it
        bool has_arrived = false;
    };

    /// Finds an entry by its key. Its number also counts the forgotten entries.
    struct Link {
        RelativePsn psn;
        Kind kind;
        std::size_t number;

        auto operator<=>(const Link&) const = default;
    };

    struct SentRequest {
        std::size_t index;
        RelativePsn psn;
        FrameNumber frame;
    };

    static Key key_of(const Body& body, RelativePsn psn);
    static std::size_t list_for(Kind kind) { return kind == Kind::request ? 0 : 1; }
    std::span<const Link> links_with(const Key& key) const;
    bool has_step_for(const Key& key) const { return !links_with(key).empty(); }
    void forget_links();
    Entry& entry_at(std::size_t number) { return entries_[number - forgotten_]; }
    bool is_met(const Entry& entry) const;
    Match match(const Arrival& arrival, std::span<const Link> candidates);
    bool is_harmless(const Arrival& arrival, const Key& key) const;
    Divergence unexpected(const Arrival& arrival);

    const Channel& channel_;
    std::vector<Entry> entries_;
    std::size_t forgotten_ = 0;  ///< how many entries came before those
    /// Sorted, and without ACKs. The peer's requests have a list of their own, so that PSNs mostly rise in each.
    std::array<std::vector<Link>, 2> links_;
    std::set<Key> forgotten_management_;
    std::size_t first_unmet_ = 0;  ///< in `entries_`
    RelativePsn planned_end_ = 0;  ///< of the PSNs that the steps so far show our requests to have taken
    std::set<RelativePsn> repeated_requests_;
    bool we_disconnect_ = false;
    bool peer_acknowledges_segments_ = false;
    std::uint32_t dreps_to_send_ = 0;

    RelativePsn acknowledged_before_ = 0;
    RelativePsn sent_end_ = 0;
    std::uint64_t responses_sent_ = 0;
    std::vector<SentRequest> sent_requests_;
    FrameNumber latest_frame_ = 0;
    std::set<Key> reported_;
    std::unique_ptr<StatusCheck> statuses_;
};

}  // namespace rdmascope::replay
