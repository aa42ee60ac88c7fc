// Users' text, on its way in from a file and out to a terminal or a report.
#pragma once

#include <string>

namespace rdmascope {

/// A text file's content as valid UTF-8. Its byte order mark names its encoding, and without one that is UTF-8.
/// If its lines end with CR alone, they get newlines.
std::string decode_text(std::string_view bytes);

/// Valid UTF-8 that can only be displayed. A control character other than a line end or a tab, a bidirectional control
/// and a noncharacter become an escape such as \u001b, which means the same within a JSON string. A byte that is not
/// UTF-8 becomes one such as \xff.
std::string printable(std::string_view text);

/// Whether printable() would leave this byte as it is, wherever it stands.
constexpr bool is_plain_ascii(char byte) {
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t';
}

}  // namespace rdmascope
