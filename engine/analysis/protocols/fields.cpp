#include "engine/analysis/protocols/fields.hpp"

#include <fmt/format.h>

namespace rdmascope::protocols {

std::string text_in(Bytes bytes) {
    std::string text;
    for (const Byte byte : bytes) {
        if (byte == 0) return text;
        const bool is_plain = byte >= ' ' && byte <= '~' && !is_among(byte, {'{', '}', '\\'});
        text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
    }
    return text.empty() ? text : text + "...";
}

}  // namespace rdmascope::protocols
