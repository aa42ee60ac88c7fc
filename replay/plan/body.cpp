#include "replay/plan/body.hpp"

#include <fmt/format.h>

#include <utility>

#include "engine/base/number_format.hpp"
#include "engine/base/prefetch.hpp"

namespace rdmascope::replay {
namespace {

std::string describe(View<MadHeader> mad, std::optional<View<Rmpp>> rmpp) {
    if (rmpp && (*rmpp)[Rmpp::type] == RmppType::ack)
        return fmt::format("RMPP ACK, segment {}", (*rmpp)[Rmpp::segment]);
    if (rmpp && (*rmpp)[Rmpp::type] != RmppType::data)
        return fmt::format("RMPP STOP or ABORT, status {}", (*rmpp)[Rmpp::status]);
    std::string text = fmt::format("MAD, class {:#04x}, method {:#04x}", raw(mad[MadHeader::management_class]),
                                   raw(mad[MadHeader::method]));
    if (mad[MadHeader::status] != 0) text += fmt::format(", status {:#06x}", mad[MadHeader::status]);
    return rmpp ? fmt::format("{}, segment {}", text, (*rmpp)[Rmpp::segment]) : text;
}

}  // namespace

std::shared_ptr<void> BodyArena::take(std::size_t size) {
    static_assert(alignof(Headers) <= alignof(Word));
    const std::size_t words = (size + sizeof(Word) - 1) / sizeof(Word);
    if (words > free_.size()) {
        const std::size_t count = std::max(words, block_words_);
        block_ = std::make_shared_for_overwrite<Word[]>(count);
        free_ = {block_.get(), count};
    }
    Word* const room = std::exchange(free_, free_.subspan(words)).data();
    prefetch(free_.data(), std::min(free_.size_bytes(), size));  // the next body is likely to have the same size
    return {block_, room};
}

Body::Body(Bytes bytes) : Body{BodyArena{0}, bytes, bytes.size(), Form::whole} {}

Body::Body(BodyArena& arena, Bytes start, std::size_t size, Form form)
    : opcode_{info(peek(start, Bth::opcode).value_or(Opcode{}))},
      size_{static_cast<std::uint32_t>(size)},
      pad_count_{peek(start, Bth::pad_count).value_or(0)},
      form_{size > opcode_.payload_offset && size <= zeros.size() ? form : Form::whole} {
    static_assert(std::is_trivially_destructible_v<Headers>);
    std::shared_ptr<void> room = arena.take(sizeof(Headers) + stored_size());
    const MutableBytes bytes{static_cast<Byte*>(room.get()) + sizeof(Headers), stored_size()};
    std::ranges::fill(copy_bytes(clip(start, 0, bytes.size()), bytes), 0);
    // The processor would wait for the copy, if it were read at once.
    const Bytes source = start.size() >= opcode_.payload_offset ? start : bytes;
    const Headers* headers = new (room.get()) Headers{read_headers(source)};
    answer_ = answer_of(headers->syndrome, opcode_.service);
    is_for_qp1_ = opcode_.service == Service::ud && headers->dest_qp == general_services_qp;
    headers_ = {std::move(room), headers};
}

Body Body::detached() const {
    return {BodyArena{0}, bytes(), size_, form_};
}

std::optional<CmMessage> Body::find_cm() const {
    const auto message = CmMessage::in(payload());
    return message && message->is_whole() ? message : std::nullopt;
}

std::optional<View<MadHeader>> Body::find_mad() const {
    if (payload().size() != mad_size) return std::nullopt;
    const View<MadHeader> header = header_of(payload());
    return header[MadHeader::management_class] != MadClass::communication ? std::optional{header} : std::nullopt;
}

std::int64_t place_in_transaction(const Body& mad) {
    const auto rmpp = active_rmpp_in(mad.payload());
    return rmpp ? std::int64_t{raw((*rmpp)[Rmpp::type])} << 32 | (*rmpp)[Rmpp::segment] : 0;
}

std::string describe(const Body& body, std::optional<RelativePsn> psn) {
    if (!body.has_bth()) return fmt::format("{} of a BTH", counted(body.bytes().size(), "byte"));
    if (const auto message = body.cm()) {
        if (const auto status = message->get(CmSidrRep::status)) return "CM SIDR_REP, " + describe_sidr_status(*status);
        const auto reason = message->get(CmRej::reason);
        return fmt::format("CM {}{}", to_string(message->kind), reason ? ", " + describe(*reason) : "");
    }
    if (const auto mad = body.mad()) return describe(*mad, active_rmpp_in(body.payload()));
    const OpcodeInfo& opcode = body.opcode();
    const Headers& headers = body.headers();
    std::string text =
        opcode.operation == Operation::acknowledge ? to_string(headers.syndrome) : to_string(opcode.code);
    if (psn && opcode.is_connected()) text += fmt::format(", PSN {:+}", *psn);
    if (opcode.operation == Operation::read) text += ", for " + counted(headers.length, "byte");
    if (opcode.has_payload) text += ", " + counted(body.payload().size(), "byte");
    return text;
}

}  // namespace rdmascope::replay
