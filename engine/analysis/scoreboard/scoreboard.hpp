// The facts of one requester's PSN sequence: which PSNs have passed the capture point, and which are acknowledged.
// It assumes no way of recovering from a loss, and does not say why a packet is missing or comes twice.
#pragma once

#include "engine/analysis/scoreboard/early_responses.hpp"
#include "engine/analysis/scoreboard/in_flight.hpp"
#include "engine/analysis/scoreboard/psn_sequence.hpp"
#include "engine/analysis/scoreboard/rd_atomics.hpp"

namespace rdmascope {

namespace rules {
extern const Rule first_psn;
extern const Rule capture_loss;
extern const Rule uc_gap;
}  // namespace rules

/// Where a request stands among those before it.
struct Placement {
    Arrival arrival{};
    FrameNumber previous = 0;  ///< the latest earlier transmission of its PSN, if that is remembered

    bool is_earlier_psn() const { return arrival == Arrival::late || arrival == Arrival::repeat; }
};

/// The shortest time in which the responder answers a packet, as seen from the capture point.
class RoundTrip {
public:
    /// `response` has the request's PSN.
    void add(const Request& request, const Response& response);

    /// 0 until there is a response.
    Duration min() const { return min_ != Duration::max() ? min_ : Duration{}; }

private:
    Duration min_ = Duration::max();
    bool is_exact_ = false;  ///< a response to a retransmitted packet may be to any of its transmissions
};

/// A request is first placed and then kept, so that the later layers can still see its earlier transmission.
/// A response is first placed and then acknowledges. Each `mtu` is the responder's.
class Scoreboard {
public:
    void announce(const CmQpParams& agreed);

    /// How a request with this PSN would arrive.
    Arrival arrival_of(Psn psn, std::optional<PathMtu> mtu) {
        psns_.settle(mtu);
        return psns_.arrival_of(psns_.unwrap(psn));
    }

    /// Gives the request its relative PSN, and what is known from its earlier transmission.
    Placement place(Request& request, std::optional<PathMtu> mtu, Reporter& report);
    void keep(const Request& request, Placement placement, std::optional<PathMtu> mtu, Reporter& report);
    void forget_oldest_request() { in_flight_.remove_oldest(); }

    /// Gives the response its relative PSN. Returns false if it is held until the capture shows its request.
    bool place(Response& response, std::optional<PathMtu> mtu, Reporter& report);

    bool holds_early_responses() const { return !early_->empty(); }

    /// A held response whose turn has come.
    std::optional<Response> take_early_response() {
        return early_->empty() ? std::nullopt : early_.edit().take(psns_.is_started() ? psns_.end() : INT64_MIN);
    }

    /// The request that this is the first response to, if the capture holds it before the response.
    const Request* first_answered_by(const Response& response) const;

    /// Returns the READ or atomic that the response completes, if any. Each request that the response acknowledges is
    /// shown to `on_acknowledged`, and then forgotten.
    template <typename Visit>
    const RdAtomic* acknowledge(const Response& response, std::optional<PathMtu> mtu, Reporter& report,
                                Visit on_acknowledged) {
        const RdAtomic* completed = record(response, mtu, report);
        for (const Request* request = in_flight_.oldest();
             request != nullptr && request->psn < response.acknowledged_end(); request = in_flight_.oldest()) {
            link(*request, response, report);
            on_acknowledged(*request);
            in_flight_.remove_oldest();
        }
        if (response.is_nak()) link_nak(response, report);
        return completed;
    }

    /// The requester has gone back to this PSN, so the responses so far do not answer what it asks for now.
    void forget_responses_from(RelativePsn psn) {
        if (RdAtomics* rd_atomics = rd_atomics_.if_edited()) rd_atomics->forget_responses_from(psn);
    }

    /// This request had seemed overtaken, and has turned out to be a retransmission.
    void mark_retransmitted(RelativePsn psn, Reporter& report);

    /// The capture ends. Returns the responses that are still held.
    std::vector<Response> finish(Reporter& report);

    /// For when those have been acknowledged too.
    void report_gaps(Service service, const Moment& first_packet, Reporter& report) const;

    const CmQpParams& agreed() const { return *agreed_; }
    const PsnSequence& psns() const { return psns_; }
    const InFlight& in_flight() const { return in_flight_; }
    const RdAtomics& rd_atomics() const { return *rd_atomics_; }
    Duration round_trip() const { return round_trip_.min(); }

    /// The PSN of the request that passed last.
    RelativePsn latest_request() const { return latest_request_; }

    bool has_responses() const { return acknowledged_end_ != INT64_MIN; }
    bool is_acknowledged(RelativePsn psn) const { return psn < acknowledged_end_; }
    bool is_all_acknowledged() const { return has_responses() && in_flight_.empty(); }
    RelativePsn acknowledged_end() const { return acknowledged_end_; }
    std::optional<std::uint32_t> acknowledged_msn() const { return acknowledged_msn_; }

    /// Whether a request in flight has AckReq set, or is a READ or atomic.
    bool awaits_response() const { return !in_flight_.empty() && highest_asking_ >= in_flight_.oldest()->psn; }

    /// Whether the latest response may be an ACK or a NAK, because the capture has cut it.
    bool is_latest_response_cut() const { return is_latest_response_cut_; }

    const Moment& latest_response() const { return latest_response_; }
    RelativePsn latest_response_end() const { return latest_response_end_; }

    /// The latest response that acknowledged something new.
    const Moment& latest_progress() const { return latest_progress_; }

    /// How many PSNs the responder has acknowledged and the capture lacks.
    std::uint64_t psns_uncaptured() const;

private:
    void check_first_psn(const Request& request, Reporter& report) const;
    Placement place_earlier(Request& request, Arrival arrival, std::optional<PathMtu> mtu, Reporter& report) const;
    const RdAtomic* record(const Response& response, std::optional<PathMtu> mtu, Reporter& report);
    void link_nak(const Response& nak, Reporter& report) const;
    static void link(const Request& request, const Response& response, Reporter& report);

    PsnSequence psns_;
    InFlight in_flight_;
    RelativePsn latest_request_ = 0;
    RelativePsn highest_asking_ = INT64_MIN;  ///< for a response
    RelativePsn acknowledged_end_ = INT64_MIN;
    RelativePsn latest_response_end_ = INT64_MIN;
    Moment latest_response_;
    Moment latest_progress_;
    std::optional<std::uint32_t> acknowledged_msn_;
    [[no_unique_address]] RoundTrip round_trip_;  ///< the next member lies in its padding
    bool is_latest_response_cut_ = false;
    LazyBox<CmQpParams> agreed_;
    LazyBox<RdAtomics> rd_atomics_;
    LazyBox<EarlyResponses> early_;
    LazyBox<Moment> first_packet_after_gap_;
};

}  // namespace rdmascope
