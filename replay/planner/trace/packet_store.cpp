#include "replay/planner/trace/packet_store.hpp"

#include <cstring>

#include "engine/base/errors.hpp"

namespace rdmascope::replay {

/// In the store it is followed by the faults, if there are any, and by the kept bytes from the BTH on.
struct PacketStore::Reader::Head {
    FrameNumber frame = 0;
    Time time{};
    std::uint32_t icrc = 0;  ///< it stands for the payload and the addresses when the packet is read again
    std::uint32_t bth_at = 0;
    std::uint32_t kept = 0;
    std::uint32_t captured = 0;
    std::uint32_t length = 0;
    Party party;
    std::uint16_t source_port = 0;
    std::uint8_t traffic_class = 0;
    bool is_ours = false;
    bool has_faults = false;

    std::uint32_t icrc_in(Bytes frame_bytes) const {
        const Bytes field = clip(frame_bytes, std::size_t{bth_at} + length, icrc_size);
        return field.size() == icrc_size ? static_cast<std::uint32_t>(load_le(field.first<icrc_size>())) : 0;
    }
};

namespace {

/// A trace that fits in the first block needs no file. Later blocks are small enough to stay in the processor's cache.
constexpr std::size_t first_block_size = 4 << 20;
constexpr std::size_t later_block_size = 128 << 10;

/// A wrong checksum is blamed on the capture, until a finding says that the receiver saw it too.
EnvelopeFaults without_checksums(EnvelopeFaults faults) {
    faults.icrc = 0;
    faults.vcrc = 0;
    faults.ipv4_checksum = 0;
    return faults;
}

template <typename Value>
void append_value(ByteVector& bytes, const Value& value) {
    append(bytes, {reinterpret_cast<const Byte*>(&value), sizeof value});
}

template <typename Value>
Value value_in(Bytes bytes) {
    static_assert(std::is_trivially_copyable_v<Value>);
    Value value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
}

}  // namespace

void PacketStore::add(const Observed& observed, bool is_ours, Party party) {
    if (latest_.size() >= (stored_sizes_.empty() ? first_block_size : later_block_size)) {
        file_.append(std::as_bytes(std::span{latest_}));
        stored_sizes_.push_back(latest_.size());
        latest_.clear();
    }
    const Packet& packet = observed.packet;
    const Bytes captured = packet.transport();
    const bool stays_in_capture = capture_ && packet.has_bth && packet.opcode.has_payload && !packet.is_mad();
    const Bytes kept = stays_in_capture ? clip(captured, 0, packet.opcode.payload_offset) : captured;
    const EnvelopeFaults faults = without_checksums(packet.faults);
    Reader::Head head{
        .frame = observed.frame,
        .time = observed.time,
        .bth_at = static_cast<std::uint32_t>(packet.bth_at),
        .kept = static_cast<std::uint32_t>(kept.size()),
        .captured = static_cast<std::uint32_t>(captured.size()),
        .length = static_cast<std::uint32_t>(packet.transport_length()),
        .party = party,
        .source_port = packet.is_roce_v2() && !faults.ports_swapped ? packet.source_port : std::uint16_t{0},
        .traffic_class = packet.traffic_class,
        .is_ours = is_ours,
        .has_faults = faults.any()};
    if (head.kept < head.captured) head.icrc = head.icrc_in(packet.frame);
    append_value(latest_, head);
    if (head.has_faults) append_value(latest_, faults);
    append(latest_, kept);
}

void PacketStore::found(const Finding& finding) {
    if (capture_ && finding.icrc && finding.icrc->cause == IcrcCause::flipped_bit)
        flipped_bits_[finding.frame] = {finding.icrc->place.offset, finding.icrc->bit};
}

std::optional<TracePacket> PacketStore::Reader::next() {
    std::optional<TracePacket> packet;
    if (rest_.empty()) rest_ = next_block();
    if (rest_.empty()) return packet;
    const auto head = value_in<Head>(take(sizeof(Head)));
    const Bytes faults = take(head.has_faults ? sizeof(EnvelopeFaults) : 0);
    packet.emplace(head.frame, head.time, head.is_ours, head.party, body_of(head, take(head.kept)));
    packet->cut_off = head.length - head.captured;
    if (head.has_faults) packet->faults.edit() = value_in<EnvelopeFaults>(faults);
    packet->traffic_class = head.traffic_class;
    packet->source_port = head.source_port;
    return packet;
}

Body PacketStore::Reader::body_of(const Head& head, Bytes kept) {
    if (head.kept == head.captured) return {arena_, kept, head.length};
    if (detail_ == Detail::outlines) return {arena_, kept, head.length, Body::Form::outline};
    return {arena_, read_again(head, kept), head.length};
}

Bytes PacketStore::Reader::next_block() {
    const std::size_t number = blocks_read_++;
    if (number >= store_.stored_sizes_.size()) return number == store_.stored_sizes_.size() ? store_.latest_ : Bytes{};
    block_.resize(store_.stored_sizes_[number]);
    store_.file_.read(std::exchange(offset_, offset_ + block_.size()), std::as_writable_bytes(std::span{block_}));
    return block_;
}

Bytes PacketStore::Reader::take(std::size_t size) {
    return std::exchange(rest_, rest_.subspan(size)).first(size);
}

Bytes PacketStore::Reader::read_again(const Head& head, Bytes kept) {
    const RereadableCapture& capture = store_.capture_.value();
    if (!next_frame_) next_frame_ = capture.open();
    const Frame* frame = next_frame_();
    while (frame != nullptr && frame->number < head.frame) frame = next_frame_();
    const Bytes bytes = frame != nullptr && frame->time == head.time ? as_sent(*frame) : Bytes{};
    const Bytes captured = clip(bytes, head.bth_at, head.captured);
    if (captured.size() < head.captured || head.icrc_in(bytes) != head.icrc ||
        !std::equal(kept.begin(), kept.end(), captured.begin()))
        throw SystemError{capture.name + " has changed during the replay"};
    return captured;
}

/// The analyser reads a packet with one flipped bit as it was sent, so the replay does the same.
Bytes PacketStore::Reader::as_sent(const Frame& frame) {
    const auto flipped = store_.flipped_bits_.find(frame.number);
    if (flipped == store_.flipped_bits_.end() || flipped->second.first >= frame.bytes.size()) return frame.bytes;
    repaired_ = to_vector(frame.bytes);
    repaired_[flipped->second.first] ^= flipped->second.second;
    const auto packet = decode(frame.link, repaired_);
    return packet && packet->icrc == IcrcStatus::good ? repaired_ : frame.bytes;
}

}  // namespace rdmascope::replay
