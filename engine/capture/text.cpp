#include "engine/capture/text.hpp"

#include <fmt/format.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

namespace rdmascope {
namespace {

bool needs_escape(UChar32 character) {
    const int category = u_charType(character);
    return category == U_CONTROL_CHAR || category == U_LINE_SEPARATOR || category == U_PARAGRAPH_SEPARATOR ||
           u_hasBinaryProperty(character, UCHAR_BIDI_CONTROL) != 0 ||
           u_hasBinaryProperty(character, UCHAR_NONCHARACTER_CODE_POINT) != 0;
}

/// The first character and its size in bytes. The character is negative if those bytes are not UTF-8.
std::pair<UChar32, std::size_t> first_character_of(std::string_view text) {
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(text.data());
    UChar32 character = 0;
    std::size_t size = 0;
    U8_NEXT(bytes, size, text.size(), character);  // NOLINT: the code is ICU's
    return {character, size};
}

}  // namespace

std::string decode_text(std::string_view bytes) {
    const auto size = static_cast<std::int32_t>(bytes.size());
    UErrorCode status = U_ZERO_ERROR;
    std::int32_t mark_size = 0;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size
    const char* const encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark_size, &status);
    icu::UnicodeString decoded{bytes.data() + mark_size, size - mark_size, encoding != nullptr ? encoding : "UTF-8"};
    if (decoded.indexOf(u'\n') < 0) decoded.findAndReplace(u"\r", u"\n");
    std::string text;
    decoded.toUTF8String(text);
    return text;
}

std::string printable(std::string_view text) {
    std::string shown;
    while (!text.empty()) {
        const auto [character, size] = first_character_of(text);
        if (character < 0) {
            for (const char byte : text.substr(0, size))
                shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
        } else if (is_plain_ascii(text.front()) || text.starts_with("\r\n") || !needs_escape(character)) {
            shown += text.substr(0, size);
        } else {
            const icu::UnicodeString units{character};
            for (std::int32_t at = 0; at < units.length(); ++at) shown += fmt::format("\\u{:04x}", int{units[at]});
        }
        text.remove_prefix(size);
    }
    return shown;
}

}  // namespace rdmascope
