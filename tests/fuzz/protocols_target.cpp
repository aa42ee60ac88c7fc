// The decoders of the storage protocols, without the packets around their messages.

#include "engine/analysis/protocols/decoder.hpp"
#include "tests/fuzz/targets.hpp"

namespace rdmascope::fuzz {
namespace {

void require_safe_text(std::string_view text) {
    const auto is_safe = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '{' && letter != '}'; };
    require(std::ranges::all_of(text, is_safe), "a byte of a message has reached a sentence");
}

void require_valid(const protocols::Result& result) {
    if (result.status) require_safe_text(to_string(*result.status));
    require_safe_text(name_hosts(result.advice.meaning, {}) + name_hosts(result.advice.check, {}));
}

enum class Part : std::uint8_t { request, reply, rdma_data, private_data };

void decode_parts(const protocols::Signature& signature, Bytes input) {
    const auto decoder = signature.make_decoder();
    std::optional<protocols::Call> call;
    ByteVector data;
    while (input.size() >= 3) {
        const auto part = static_cast<Part>(input[0] % 4);
        const bool is_whole = (input[0] & 4) == 0;
        // A copy, so that the sanitizer sees a read beyond its end.
        const ByteVector bytes = to_vector(clip(input, 3, load_be(input.subspan(1, 2))));
        const auto length = static_cast<std::uint32_t>(bytes.size() + (input[0] >> 3) * std::size_t{8});
        const protocols::Message message{bytes, is_whole ? std::optional{length} : std::nullopt};
        input = clip(input, 3 + bytes.size());

        if (part == Part::request) {
            const bool is_request = signature.is_request(message);
            protocols::RequestReading reading = decoder->read_request(message);
            require(!is_request || reading.fit == protocols::Fit::fits, "a decoder refutes its own signature");
            if (reading.call) call = std::move(reading.call);
            decoder->is_out_of_credits(length);
        } else if (part == Part::reply) {
            if (!decoder->read_reply(message).tag) continue;
            require_valid(decoder->judge(nullptr, message, {}));
            if (call) require_valid(decoder->judge(&*call, message, data));
        } else if (part == Part::rdma_data) {
            data = bytes;
            if (call) decoder->read_fetched(*call, bytes);
        } else {
            signature.is_announced(4420, bytes);
            for (const CmKind kind : {CmKind::req, CmKind::rep}) decoder->read_private_data(kind, bytes);
            if (const auto result = decoder->read_rejection(bytes)) require_valid(*result);
        }
        if (call) require_safe_text(describe_operation(call->name, call->extent));
    }
    require_safe_text(decoder->negotiated().client_name + decoder->negotiated().server_name);
}

}  // namespace

/// Each part starts with a byte that says what it is and how it is cut, and two bytes for its size.
void run_protocols(Bytes input) {
    for (const protocols::Signature* signature : protocols::all_signatures) decode_parts(*signature, input);
}

}  // namespace rdmascope::fuzz
