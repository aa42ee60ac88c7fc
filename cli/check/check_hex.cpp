#include "cli/check/check_hex.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "engine/base/descriptor.hpp"
#include "engine/base/number_format.hpp"
#include "engine/capture/hex_dump.hpp"
#include "engine/capture/reader.hpp"
#include "engine/report/terminal.hpp"

namespace rdmascope::cli {
namespace {

constexpr std::size_t max_text_size = std::size_t{16} << 20;

std::string read_all(std::istream& stream, const std::string& name) {
    std::string text(max_text_size + 1, '\0');
    stream.read(text.data(), static_cast<std::streamsize>(text.size()));
    if (stream.bad()) throw CaptureError{fmt::format("cannot read {}: {}", name, last_system_error())};
    text.resize(static_cast<std::size_t>(stream.gcount()));
    if (text.size() > max_text_size)
        throw CaptureError{name + " holds more than 16 MiB of text; turn it into a capture with text2pcap"};
    return text;
}

/// From standard input, from a file, or from the arguments themselves.
std::string hex_text(const std::vector<std::string>& inputs) {
    if (inputs.empty() || inputs == std::vector<std::string>{"-"}) {
        if (isatty(STDIN_FILENO) != 0) complain("paste the hex, then press Ctrl-D");
        return read_all(std::cin, "standard input");
    }
    const std::string& first = inputs.front();
    std::error_code error;
    const bool looks_like_path = first.find_first_of(" \n\\{[(") == std::string::npos &&
                                 first.find_first_not_of("0123456789abcdefABCDEFxXhH'_\\:,-") != std::string::npos;
    if (inputs.size() > 1 || (!looks_like_path && !std::filesystem::exists(first, error)))
        return fmt::format("{}", fmt::join(inputs, " "));

    std::ifstream file{first, std::ios::binary};
    if (!file)
        throw CaptureError{
            fmt::format("'{}' is not hex, and cannot be opened as a file: {}", first, last_system_error())};
    return read_all(file, first);
}

std::string describe(const Packet& packet) {
    std::string route =
        fmt::format("{} {} -> {}", to_string(packet.framing), to_string(packet.source), to_string(packet.destination));
    if (!packet.has_bth) return route;
    return fmt::format("{}, {}, QP {:#x}, PSN {}, {} of payload", route, to_string(packet.opcode.code),
                       raw(packet.dest_qp), packet.psn.value(), counted(packet.payload_length(), "byte"));
}

PacketDetails details_of(const Packet& packet, FrameNumber frame, bool show_icrc) {
    PacketDetails details{.frame = frame, .description = describe(packet), .icrc = packet.icrc};
    if (!packet.has_bth || packet.icrc_at() > packet.frame.size()) return details;
    details.expected_icrc = in_wire_order(icrc_of(packet.frame, packet, packet.icrc_at()));
    if (!show_icrc) return details;

    details.icrc_input = to_vector(IcrcHeaders{packet.frame, packet}.bytes());
    append(details.icrc_input, packet.transport().subspan(Bth::size));
    if (packet.framing != Framing::ib_local) details.masked.push_back({0, IcrcHeaders::prefix_size});
    IcrcHeaders::for_each_masked_field(
        packet, [&](const FieldInfo& field, std::size_t at) { details.masked.push_back(field.within(at)); });
    return details;
}

std::string_view describe(Trailer trailer) {
    constexpr auto texts = std::to_array<std::string_view>(
        {"", "the VCRC", "any padding and a valid Ethernet FCS", "perhaps an Ethernet FCS, but not a valid one",
         "padding of zeros", "the rest of the last bus word", "surplus bytes, which are not checked"});
    return texts.at(raw(trailer));
}

std::string why_no_pasted_rdma(std::string_view text, const CheckArguments& arguments, std::size_t size,
                               const SkippedFrames& skipped) {
    const std::string start = fmt::format("no RDMA packet in these {}.", counted(size, "byte"));
    if (const auto word_size = find_reversed_word_size(text, arguments.hex_start)) {
        return fmt::format(
            "{0} They do hold one if each bus word of {1} bytes has its first byte last; add --hex-reverse {1}", start,
            *word_size);
    }
    if (const auto kinds = skipped.kinds(); !kinds.empty() && kinds.front().kind.is_rdma())
        return fmt::format("{} Not read: {}", start, describe_unread(skipped).front());
    return start +
           " The hex must start at the Ethernet header, the IP header or the LRH, because the ICRC covers the IP "
           "header and the LRH. The bytes must be in wire order; for bus words that have their first byte last, use "
           "--hex-reverse.";
}

}  // namespace

CheckedInput analyse_hex(const CheckArguments& arguments, Analyser& analyser) {
    const std::string text = hex_text(arguments.inputs);
    CheckedInput input;
    std::vector<std::string> surpluses;
    FrameNumber number = 0;
    std::size_t size = 0;
    for (const PastedPacket& pasted : read_hex_dump(text, arguments.hex_start, arguments.hex_reversed_word_size)) {
        const Frame frame{.number = ++number, .link = pasted.link, .bytes = pasted.bytes};
        size += pasted.bytes.size();
        analyser.add(frame);
        if (pasted.trailer == Trailer::surplus) {
            surpluses.push_back(fmt::format(
                "line {} of the hex: {}. These bytes are not a packet, padding or an FCS, and are not checked",
                pasted.trailer_line, counted(pasted.trailer_size, "surplus byte")));
        }
        const auto packet = decode(frame);
        if (!packet) continue;
        PacketDetails& details = input.packets.emplace_back(details_of(*packet, number, arguments.show_icrc));
        details.trailer_size = pasted.trailer_size;
        details.trailer = describe(pasted.trailer);
    }
    analyser.finish();
    if (analyser.totals().rdma_packets == 0)
        throw CaptureError{why_no_pasted_rdma(text, arguments, size, analyser.totals().skipped)};
    std::ranges::for_each(surpluses, complain);
    input.has_failed = !surpluses.empty();
    return input;
}

}  // namespace rdmascope::cli
