#include "engine/endpoint/mad/rmpp.hpp"

namespace rdmascope {
namespace {

std::size_t data_offset_of(Bytes mad) {
    return Rmpp::size + rmpp_class_header_size(header_of(mad)[MadHeader::management_class]);
}

Mad with_headers_of(Bytes mad) {
    Mad copy{};
    std::ranges::copy(clip(mad, 0, data_offset_of(mad)), copy.begin());
    std::ranges::fill(MutableBytes{copy}.subspan(MadHeader::size, Rmpp::size - MadHeader::size), 0);
    Editor<Rmpp>{copy}.set(Rmpp::version, 1).set(Rmpp::active, true);
    return copy;
}

}  // namespace

Mad build_rmpp_control(const Mad& mad, RmppType type, RmppStatus status) {
    Mad control = with_headers_of(mad);
    Editor<MadHeader>{control}.set(MadHeader::method, with_response_bit_flipped(header_of(mad)[MadHeader::method]));
    Editor<Rmpp>{control}.set(Rmpp::type, type).set(Rmpp::status, raw(status));
    return control;
}

RmppSender::RmppSender(ByteVector whole) : whole_{std::move(whole)}, data_at_{data_offset_of(whole_)} {
    whole_.resize(std::max(whole_.size(), data_at_));
    const std::size_t room = mad_size - data_at_;
    segments_ = static_cast<std::uint32_t>(std::max<std::size_t>(1, (whole_.size() - data_at_ + room - 1) / room));
}

std::optional<Mad> RmppSender::poll() {
    if (next_ > std::min(segments_, window_end_)) return std::nullopt;
    const std::uint32_t number = next_++;
    const std::size_t room = mad_size - data_at_;
    const auto unused = static_cast<std::uint32_t>(segments_ * room - (whole_.size() - data_at_));
    std::uint32_t length = number == segments_ ? rmpp_payload_size - unused : 0;
    if (number == 1) length = segments_ * rmpp_payload_size - unused;

    Mad segment = with_headers_of(whole_);
    Editor<Rmpp>{segment}
        .set(Rmpp::type, RmppType::data)
        .set(Rmpp::first, number == 1)
        .set(Rmpp::last, number == segments_)
        .set(Rmpp::segment, number)
        .set(Rmpp::length_or_window, length);
    std::ranges::copy(clip(whole_, data_at_ + (number - 1) * room, room),
                      MutableBytes{segment}.subspan(data_at_).begin());
    return segment;
}

std::optional<RmppStatus> RmppSender::on_ack(View<Rmpp> ack) {
    const std::uint32_t segment = ack[Rmpp::segment];
    const std::uint32_t window_end = ack[Rmpp::length_or_window];
    if (ack[Rmpp::status] != 0) return RmppStatus::illegal_status;
    if (window_end < segment) return RmppStatus::window_too_small;
    if (segment > segments_ || segment > window_end_) return RmppStatus::segment_too_big;
    if (window_end < window_end_ || segment < acknowledged_) return std::nullopt;
    acknowledged_ = segment;
    window_end_ = window_end;
    next_ = std::max(next_, segment + 1);
    return std::nullopt;
}

std::optional<Mad> RmppReceiver::on_segment(const Mad& segment) {
    const View<Rmpp> rmpp{std::span{segment}.first<Rmpp::size>()};
    const std::uint32_t number = rmpp[Rmpp::segment];
    if (rmpp[Rmpp::status] != 0) return fail(segment, RmppType::abort, RmppStatus::illegal_status);
    if (number == 0 || rmpp[Rmpp::first] != (number == 1))
        return fail(segment, RmppType::abort, RmppStatus::first_and_segment_disagree);
    if (number <= received_) return acknowledge(segment);
    if (is_done_ || number != received_ + 1) return std::nullopt;

    const std::size_t data_at = data_offset_of(segment);
    if (number == 1) {
        announced_ = rmpp[Rmpp::length_or_window];
        whole_ = to_vector(clip(segment, 0, data_at));
    }
    const bool is_last = rmpp[Rmpp::last];
    const std::uint32_t length = is_last ? rmpp[Rmpp::length_or_window] : rmpp_payload_size;
    const std::uint64_t carried = std::uint64_t{received_} * rmpp_payload_size + length;
    const bool adds_up = announced_ == 0 || (is_last ? carried == announced_ : carried < announced_);
    if (!adds_up || length > rmpp_payload_size || Rmpp::size + length < data_at)
        return fail(segment, RmppType::abort, RmppStatus::last_and_length_disagree);
    if (whole_.size() > max_rmpp_size) return fail(segment, RmppType::stop, RmppStatus::out_of_resources);

    append(whole_, clip(segment, data_at, Rmpp::size + length - data_at));
    received_ = number;
    is_done_ = is_last;
    const bool ends_window = number == window_end_;
    if (ends_window && !is_done_) window_end_ += rmpp_window;
    return is_done_ || ends_window ? std::optional{acknowledge(segment)} : std::nullopt;
}

Mad RmppReceiver::acknowledge(const Mad& segment) const {
    Mad ack = build_rmpp_control(segment, RmppType::ack);
    Editor<Rmpp>{ack}.set(Rmpp::segment, received_).set(Rmpp::length_or_window, window_end_);
    return ack;
}

Mad RmppReceiver::fail(const Mad& segment, RmppType type, RmppStatus status) {
    has_failed_ = true;
    return build_rmpp_control(segment, type, status);
}

}  // namespace rdmascope
