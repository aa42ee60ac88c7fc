// Reading the fields of a message that the capture may have cut or blanked.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/base/bytes.hpp"

namespace rdmascope::protocols {

/// Nothing if the bytes end before the field does.
template <typename Number>
std::optional<Number> field_at(ByteOrder order, Bytes bytes, std::size_t offset) {
    const Bytes field = clip(bytes, offset, sizeof(Number));
    return field.size() == sizeof(Number) ? std::optional{static_cast<Number>(load(order, field))} : std::nullopt;
}

template <typename Number>
std::optional<Number> little(Bytes bytes, std::size_t offset) {
    return field_at<Number>(ByteOrder::little, bytes, offset);
}

template <typename Number>
std::optional<Number> big(Bytes bytes, std::size_t offset) {
    return field_at<Number>(ByteOrder::big, bytes, offset);
}

inline bool is_blank(Bytes bytes) {
    return std::ranges::all_of(bytes, [](Byte byte) { return byte == 0; });
}

template <typename Value>
bool is_among(Value value, std::initializer_list<std::type_identity_t<Value>> values) {
    return std::ranges::find(values, value) != values.end();
}

/// The text up to the first zero byte. Braces, backslashes and all but printable ASCII become \xNN, so that it is safe
/// in any sentence. It ends in "..." if the zero byte is missing.
std::string text_in(Bytes bytes);

struct CodeName {
    std::uint32_t code;
    std::string_view name;
};

inline std::string_view name_in(std::span<const CodeName> table, std::uint32_t code, std::string_view otherwise) {
    const auto found = std::ranges::find(table, code, &CodeName::code);
    return found != table.end() ? found->name : otherwise;
}

/// Reads XDR (RFC 4506). Once the bytes have run out, every read gives nothing.
class XdrReader {
public:
    explicit XdrReader(Bytes bytes) : rest_{bytes} {}

    std::optional<std::uint32_t> word() { return take<std::uint32_t>(); }
    std::optional<std::uint64_t> hyper() { return take<std::uint64_t>(); }

    void skip(std::uint64_t size) { rest_ = clip(rest_, size); }
    void skip_opaque() { skip((std::uint64_t{word().value_or(0)} + 3) / 4 * 4); }
    void skip_words() { skip(std::uint64_t{word().value_or(0)} * 4); }

    Bytes rest() const { return rest_; }

private:
    template <typename Number>
    std::optional<Number> take() {
        const auto value = big<Number>(rest_, 0);
        skip(sizeof(Number));
        return value;
    }

    Bytes rest_;
};

}  // namespace rdmascope::protocols
