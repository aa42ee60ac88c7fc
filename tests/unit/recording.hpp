// A capture that a test writes packet by packet, and what the analyser makes of it.
#pragma once

#include "engine/analysis/analyser.hpp"
#include "tests/unit/packets.hpp"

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

    void found(const Finding& finding) override { findings.push_back(finding); }
    void answered(FrameNumber request, FrameNumber answer) override { answers.emplace_back(request, answer); }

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

    Recording& wait(Duration duration) {
        now_ += duration;
        return *this;
    }

    ByteVector& last_frame() { return frames_.back().second; }

    void feed(Analyser& analyser) const {
        FrameNumber number = 0;
        for (const auto& [time, bytes] : frames_) analyser.add(Frame{++number, time, link_type_of(framing_), bytes});
        analyser.finish();
    }

    Analysis analyse(const AnalysisOptions& options = {}) const {
        Analysis analysis;
        Analyser analyser{options, analysis};
        feed(analyser);
        analysis.connections = analyser.connections();
        return analysis;
    }

    std::vector<std::string> findings(const AnalysisOptions& options = {}) const { return analyse(options).list(); }

private:
    Recording& add(const Draft& draft, const Pair& pair, bool to_server) {
        Envelope envelope = envelope_for(framing_, to_server);
        envelope.source_port = pair.source_port;
        envelope.ip_identification = static_cast<std::uint16_t>(frames_.size());
        const bool is_clients_psn = to_server != info(draft.headers.opcode).is_response();
        return frame(build_frame(envelope,
                                 draft.transport(to_server ? pair.server_qp : pair.client_qp,
                                                 is_clients_psn ? pair.client_psn : pair.server_psn),
                                 draft.faults));
    }

    Framing framing_;
    Time now_{};
    std::vector<std::pair<Time, ByteVector>> frames_;
};

}  // namespace rdmascope::test
