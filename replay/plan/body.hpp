#pragma once

#include <memory>

#include "engine/wire/cm.hpp"
#include "engine/wire/headers.hpp"

namespace rdmascope::replay {

/// Room for the bodies of a trace, one after the other in blocks. A block is freed with its last body.
class BodyArena {
public:
    /// With a block size of 0, each body gets a block of its own.
    explicit BodyArena(std::size_t block_size = std::size_t{32} << 10) : block_words_{block_size / sizeof(Word)} {}

    /// Room for that many bytes, aligned for any body. It keeps its block alive.
    std::shared_ptr<void> take(std::size_t size);

private:
    using Word = std::uint64_t;

    std::size_t block_words_;
    std::shared_ptr<Word[]> block_;
    std::span<Word> free_;
};

/// A packet without its envelope: the bytes from the BTH through the padding. It may be malformed.
/// A body never changes, so its copies share the bytes.
class Body {
public:
    /// An outline stands for a packet whose data does not matter. Its payload() is zeros, and bytes() ends before that.
    enum class Form : std::uint8_t { whole, outline };

    Body() : Body{Bytes{}} {}
    explicit Body(Bytes bytes);

    /// For a packet of which only the start may be known. Zeros follow that.
    Body(BodyArena& arena, Bytes start, std::size_t size, Form form = Form::whole);

    /// A copy that keeps no block of an arena alive. Whatever keeps a body for long must keep such a copy.
    Body detached() const;

    Bytes bytes() const { return {reinterpret_cast<const Byte*>(&headers() + 1), stored_size()}; }
    const Headers& headers() const { return *headers_; }
    const OpcodeInfo& opcode() const { return opcode_; }
    std::size_t size() const { return size_; }
    bool has_bth() const { return size() >= Bth::size; }

    Bytes payload() const {
        const Bytes padded =
            form_ == Form::outline ? clip(zeros, 0, size_ - stored_size()) : clip(bytes(), opcode_.payload_offset);
        return padded.first(padded.size() - std::min<std::size_t>(padded.size(), pad_count_));
    }

    /// For a request: how many PSNs it takes. A READ takes one for each packet of its response.
    std::uint32_t psns(PathMtu mtu) const {
        return opcode().operation == Operation::read ? packets_in(headers().length, mtu) : 1;
    }

    /// For a response: whether it is an ACK, or which kind of NAK.
    Answer answer() const { return answer_; }

    /// The CM message, if the packet holds a whole one.
    std::optional<CmMessage> cm() const { return is_for_qp1_ ? find_cm() : std::nullopt; }

    /// The MAD header, if the packet holds a whole MAD for QP 1 of a class other than CM.
    std::optional<View<MadHeader>> mad() const { return is_for_qp1_ ? find_mad() : std::nullopt; }

private:
    /// The payload of every outline.
    static constexpr std::array<Byte, 8192> zeros{};

    Body(BodyArena&& arena, Bytes start, std::size_t size, Form form) : Body{arena, start, size, form} {}

    std::size_t stored_size() const { return form_ == Form::outline ? opcode_.payload_offset : size_; }
    std::optional<CmMessage> find_cm() const;
    std::optional<View<MadHeader>> find_mad() const;

    std::shared_ptr<const Headers> headers_;  ///< the bytes lie right behind them

    // Most questions about a packet are answered from these, without a visit to that memory.
    OpcodeInfo opcode_;
    std::uint32_t size_ = 0;
    std::uint8_t pad_count_ = 0;
    Answer answer_ = Answer::ack;
    bool is_for_qp1_ = false;
    Form form_ = Form::whole;
};

/// Tells the packets of one MAD transaction and sender apart: 0 without RMPP, else by type and segment.
std::int64_t place_in_transaction(const Body& mad);

/// Such as "RC SEND Only, PSN +3, 64 bytes" or "CM REJ, reason 8, invalid service ID".
std::string describe(const Body& body, std::optional<RelativePsn> psn);

}  // namespace rdmascope::replay
