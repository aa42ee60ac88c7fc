// A capture that a test writes packet by packet, and what the analyser makes of it.
#pragma once

#include <functional>

#include "engine/analysis/analyser.hpp"
#include "engine/analysis/root_cause/connection_causes.hpp"
#include "tests/unit/support/packets.hpp"

namespace rdmascope {

// So that a failure names them.
inline void PrintTo(Verdict verdict, std::ostream* out) {
    *out << to_string(verdict);
}
inline void PrintTo(Cause cause, std::ostream* out) {
    *out << info(cause).id;
}

}  // namespace rdmascope

namespace rdmascope::test {

/// A pair of QPs. Each end's requests start at its own PSN; ours is two short of the wrap.
struct Pair {
    Qpn client_qp{0x100};
    Qpn server_qp{0x11};
    Psn client_psn{0xFFFFFE};
    Psn server_psn{0x500000};
    std::uint16_t source_port = 0xC123;
};

struct Analysis : Sink {
    std::vector<Finding> findings;
    std::vector<std::pair<FrameNumber, FrameNumber>> answers;
    std::vector<ConnectionSummary> connections;
    std::vector<Remark> remarks;
    std::vector<RootCause> causes;

    void found(const Finding& finding) override { findings.push_back(finding); }
    void answered(FrameNumber request, FrameNumber answer) override { answers.emplace_back(request, answer); }

    /// Such as "healthy: Everything sent ...".
    std::string told(std::size_t connection = 0) const {
        const ConnectionSummary& summary = connections.at(connection);
        return std::string{to_string(summary.verdict)} + ": " + to_string(diagnose(summary));
    }

    /// Such as "firewall proven".
    std::vector<std::string> cause_ids() const {
        std::vector<std::string> ids;
        ids.reserve(causes.size());
        for (const RootCause& cause : causes)
            ids.push_back(std::string{cause.kind->id} + " " + std::string{to_string(cause.certainty)});
        return ids;
    }

    /// Such as "error icrc-mismatch@3".
    std::vector<std::string> list() const {
        std::vector<std::string> lines;
        lines.reserve(findings.size());
        for (const Finding& finding : findings) {
            lines.push_back(std::string{to_string(finding.severity)} + " " + std::string{finding.rule->id} + "@" +
                            std::to_string(finding.frame));
        }
        return lines;
    }
};

class Recording {
public:
    explicit Recording(Framing framing = Framing::roce_v2_ipv4) : framing_{framing} {}

    Recording& from_client(const Draft& draft, const Pair& pair = {}) { return add(draft, pair, true); }
    Recording& from_server(const Draft& draft, const Pair& pair = {}) { return add(draft, pair, false); }

    Recording& frame(ByteVector bytes) {
        frames_.emplace_back(now_ += 10us, std::move(bytes));
        return *this;
    }

    /// Changes the envelope of every packet from now on.
    Recording& with(std::function<void(Envelope&, bool to_server)> edit) {
        edit_ = std::move(edit);
        return *this;
    }

    /// The client's REQ, the server's REP and the client's RTU, after the caller's edits.
    Recording& connect(const std::function<void(Editor<CmReq>, Editor<CmRep>)>& edit = {}, const Pair& pair = {},
                       std::uint8_t ack_timeout = 0) {
        Mad request = req(pair.client_qp, pair.server_psn);
        edit_path(request, CmReq::primary_path).set(CmPath::ack_timeout, ack_timeout);
        Mad rep = reply(CmKind::rep);
        edit_cm<CmRep>(rep)
            .set(CmRep::qpn, pair.server_qp)
            .set(CmRep::starting_psn, pair.client_psn)
            .set(CmRep::rnr_retry_count, max_retry_count);
        if (edit) edit(edit_cm<CmReq>(request), edit_cm<CmRep>(rep));
        return from_client(management(request))
            .from_server(management(rep))
            .from_client(management(from_active_side(CmKind::rtu)));
    }

    Recording& wait(Duration duration) {
        now_ += duration;
        return *this;
    }

    /// Adds a copy of every frame from `first` on, `lag` later and `hops` routers further on.
    Recording& mirror(Duration lag, std::uint8_t hops = 0, FrameNumber first = 1) {
        for (std::size_t at = first - 1, end = frames_.size(); at < end; ++at) {
            const Packet packet = decode(link_type_of(framing_), frames_[at].second).value();
            Envelope envelope = packet.envelope();
            envelope.hop_limit -= hops;
            frames_.emplace_back(frames_[at].first + lag, build_frame(envelope, packet.transport()));
        }
        std::ranges::stable_sort(frames_, {}, &std::pair<Time, ByteVector>::first);
        now_ = frames_.back().first;
        return *this;
    }

    /// The client sends so many messages, and each is acknowledged.
    Recording& exchange(std::uint32_t messages, const Pair& pair = {}) {
        for (std::uint32_t psn = 0; psn < messages; ++psn)
            from_client(send(psn), pair).from_server(ack(psn, psn + 1), pair);
        return *this;
    }

    /// Connects with this ACK timeout, where 14 is 67 ms, and this retry count.
    Recording& connect_with(std::uint8_t ack_timeout, std::uint8_t retry_count = max_retry_count) {
        return connect([&](Editor<CmReq> request, Editor<CmRep>) { request.set(CmReq::retry_count, retry_count); }, {},
                       ack_timeout);
    }

    ByteVector& last_frame() { return frames_.back().second; }

    /// They borrow their bytes.
    std::vector<Frame> frames() const {
        std::vector<Frame> all;
        all.reserve(frames_.size());
        for (const auto& [time, bytes] : frames_) all.push_back({all.size() + 1, time, link_type_of(framing_), bytes});
        return all;
    }

    void feed(Analyser& analyser) const {
        analyser.add(frames());
        analyser.finish();
    }

    Analysis analyse(const AnalysisOptions& options = {}) const {
        Analysis analysis;
        Analyser analyser{options, analysis};
        feed(analyser);
        analysis.connections = analyser.connections();
        analysis.remarks = analyser.remarks();
        analysis.causes = analyser.root_causes();
        return analysis;
    }

    std::vector<std::string> findings(const AnalysisOptions& options = {}) const { return analyse(options).list(); }

private:
    Recording& add(const Draft& draft, const Pair& pair, bool to_server) {
        Envelope envelope = envelope_for(framing_, to_server);
        envelope.source_port = pair.source_port;
        envelope.ip_identification = static_cast<std::uint16_t>(frames_.size());
        if (edit_) edit_(envelope, to_server);
        const bool is_clients_psn = to_server != info(draft.headers.opcode).is_response();
        return frame(build_frame(envelope,
                                 draft.transport(to_server ? pair.server_qp : pair.client_qp,
                                                 is_clients_psn ? pair.client_psn : pair.server_psn),
                                 draft.faults));
    }

    Framing framing_;
    std::function<void(Envelope&, bool)> edit_;
    Time now_{};
    std::vector<std::pair<Time, ByteVector>> frames_;
};

}  // namespace rdmascope::test
