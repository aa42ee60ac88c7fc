#include "engine/wire/editing/samples.hpp"

#include "engine/wire/editing/link_header.hpp"
#include "engine/wire/packet.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t sflow_word = 4;
constexpr std::size_t datagram_header_size = 7 * sflow_word;

void append_words(ByteVector& to, std::initializer_list<std::uint64_t> words) {
    for (const std::uint64_t word : words) {
        to.resize(to.size() + sflow_word);
        store_be(MutableBytes{to}.last(sflow_word), word);
    }
}

/// A sample or a record: its format, its length and its content.
ByteVector as_item(std::uint32_t format, ByteVector content) {
    content.resize((content.size() + sflow_word - 1) / sflow_word * sflow_word);
    ByteVector item;
    append_words(item, {format, content.size()});
    append(item, content);
    return item;
}

}  // namespace

std::vector<SflowSample> rdma_samples_in(const Frame& frame) {
    auto samples = read_sflow(frame, find_innermost(frame.link, frame.bytes)).value_or(SflowDatagram{}).samples;
    std::erase_if(samples, [](const SflowSample& it) { return !decode(it.frame, it.start); });
    return samples;
}

void SflowBuilder::add(const Frame& ethernet, std::uint32_t rate) {
    constexpr std::uint32_t flow_sample = 1;
    constexpr std::uint32_t discard_sample = 5;
    constexpr std::uint32_t packet_header_record = 1;
    constexpr std::uint32_t ethernet_protocol = 1;
    ByteVector record;
    append_words(record, {ethernet_protocol, ethernet.bytes.size() + ethernet.cut_off, 0, ethernet.bytes.size()});
    append(record, ethernet.bytes);
    // The zeros are counters and port numbers, and the last word counts the records.
    ByteVector sample;
    append_words(sample, {0, 0, rate, 0, 0, 0, 0, 1});
    append(sample, as_item(packet_header_record, std::move(record)));
    const ByteVector item = as_item(rate != 0 ? flow_sample : discard_sample, std::move(sample));
    if (Ipv4::size + Udp::size + datagram_header_size + samples_.size() + item.size() > UINT16_MAX) return;
    append(samples_, item);
    ++count_;
}

ByteVector SflowBuilder::frame() const {
    constexpr std::uint32_t version = 5;
    constexpr std::uint32_t ipv4_agent = 1;
    ByteVector frame = plain_udp_headers(sflow_port, datagram_header_size + samples_.size());
    append_words(frame, {version, ipv4_agent, 0, 0, 0, 0, count_});
    append(frame, samples_);
    return frame;
}

}  // namespace rdmascope
