// The READs, atomics and their like of one requester: those in flight, and the latest that may be sent again.
#pragma once

#include "engine/analysis/stream/exchange.hpp"
#include "engine/analysis/stream/reporter.hpp"

namespace rdmascope {

struct Fetch {
    Request request;  ///< as first sent
    Moment latest_sent;
    Psn latest_psn;
    FrameNumber first_answer = 0;
    std::optional<std::uint64_t> original;  ///< what an atomic returned
    std::uint16_t depth = 0;                ///< how many were in flight when it was sent, itself included
    bool is_complete = false;

    bool was_resent() const { return latest_sent.frame != request.frame; }

    /// Without the MTU, the fewest that it can take.
    std::uint32_t psns(std::optional<PathMtu> mtu) const {
        return request.is_read() ? packets_in(request.length, mtu.value_or(PathMtu::mtu4096)) : 1;
    }
};

class Fetches {
public:
    /// `answered` is the highest PSN that has had a response.
    void add(const Request& request, std::optional<Psn> answered, std::optional<PathMtu> mtu, const Agreement& agreed);
    void repeat(const Request& request, std::optional<PathMtu> mtu, Reporter& report);

    /// Returns the fetch if this response completes it.
    const Fetch* on_response(const Response& response, std::optional<PathMtu> mtu, const Agreement& agreed,
                             Reporter& report);

    /// The one whose responses take this PSN.
    const Fetch* find(Psn psn, std::optional<PathMtu> mtu) const;

private:
    Fetch* find_to_update(Psn psn, std::optional<PathMtu> mtu);
    void check_depth(const Fetch& completed, const Response& response, const Agreement& agreed, Reporter& report);

    /// A request beyond the agreed depth, unless the capture lost the response that made room for it.
    struct Excess : Moment {
        Psn psn;
        Psn oldest;  ///< the fetch that should have completed first
        std::uint16_t depth = 0;
        Opcode opcode{};
    };

    std::vector<Fetch> kept_;  ///< in PSN order
    Excess excess_;
    bool has_noted_depth_ = false;
    bool has_warned_of_depth_ = false;
};

}  // namespace rdmascope
