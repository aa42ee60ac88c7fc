#include "replay/probe/script/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <utility>

#include "replay/probe/script/got.hpp"

namespace rdmascope::probes {
namespace {

template <typename Number, typename... Base>
std::optional<Number> read_all(std::string_view text, Base... base) {
    Number number{};
    const char* const end = std::to_address(text.end());
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number, base...);
    return error == std::errc{} && stop == end ? std::optional{number} : std::nullopt;
}

ByteVector from_hex(std::string_view digits) {
    ByteVector bytes;
    for (std::size_t at = 0; at < digits.size(); at += 2) {
        const auto byte = at + 1 < digits.size() ? read_all<Byte>(digits.substr(at, 2), 16) : std::nullopt;
        if (!byte) throw StatementError{"hex: takes pairs of hex digits"};
        bytes.push_back(*byte);
    }
    return bytes;
}

std::optional<Gid> as_address(std::string_view text) {
    const auto address = parse_address(text);
    return address ? address->gid() : std::nullopt;
}

/// What stands before any colon.
std::string_view form_of(std::string_view text) {
    return text.substr(0, text.find(':'));
}

bool has_no_size(std::string_view text) {
    return form_of(text) == "ramp" || form_of(text) == "fill" || text == "zeros";
}

}  // namespace

ByteVector ramp(std::uint64_t first, std::size_t size) {
    constexpr std::uint64_t prime = 251;
    ByteVector bytes(size);
    for (Byte& byte : bytes) byte = static_cast<Byte>(first++ % prime);
    return bytes;
}

Duration parse_time(std::string_view text) {
    constexpr double longest = 600e9;
    for (const auto& [unit, nanoseconds] : {std::pair<std::string_view, double>{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}}) {
        const auto count =
            text.ends_with(unit) ? read_all<double>(text.substr(0, text.size() - unit.size())) : std::nullopt;
        if (count && *count >= 0 && *count * nanoseconds <= longest)
            return Duration{static_cast<std::int64_t>(*count * nanoseconds)};
    }
    throw StatementError{fmt::format("'{}' is not a time such as 250us, 20ms or 1.5s, of up to 10 minutes", text)};
}

std::uint64_t Scope::term(std::string_view text) const {
    const bool is_hex = text.starts_with("0x");
    if (const auto value = read_all<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10)) return *value;
    const auto name = names_.find(text);
    if (name == names_.end())
        throw StatementError{fmt::format("'{}' is neither a number nor a name that is known here", text)};
    if (const auto* value = std::get_if<std::uint64_t>(&name->second)) return *value;
    throw StatementError{fmt::format("'{}' is not a number", text)};
}

std::uint64_t Scope::number(std::string_view text) const {
    std::uint64_t sum = 0;
    do {
        const bool subtracts = text.starts_with('-');
        if (subtracts || text.starts_with('+')) text.remove_prefix(1);
        const std::string_view next = text.substr(0, text.find_first_of("+-"));
        sum = subtracts ? sum - term(next) : sum + term(next);
        text.remove_prefix(next.size());
    } while (!text.empty());
    return sum;
}

bool Scope::gives_bytes(std::string_view text) const {
    const auto name = names_.find(text);
    if (name != names_.end()) return std::holds_alternative<ByteVector>(name->second);
    return has_no_size(text) || text.starts_with('"') || form_of(text) != text || as_address(text);
}

ByteVector Scope::bytes(std::string_view text, std::size_t size) const {
    const std::string_view form = form_of(text);
    const std::string_view rest = text.substr(std::min(text.size(), form.size() + 1));
    if (text.size() >= 2 && text.starts_with('"') && text.ends_with('"')) return {text.begin() + 1, text.end() - 1};
    if (text == "zeros") return ByteVector(size);
    if (form == "ramp") return ramp(rest.empty() ? 0 : number(rest), size);
    if (form == "hex") return from_hex(rest);
    if (form == "fill" || form == "u64") {
        const std::uint64_t value = number(rest);
        if (form == "fill" && value > UINT8_MAX) throw StatementError{"fill: takes one byte"};
        ByteVector filled(form == "fill" ? size : sizeof value, static_cast<Byte>(value));
        if (form == "u64") store_le(filled, value);
        return filled;
    }
    if (const auto address = as_address(text)) return to_vector(address->bytes);
    const auto name = names_.find(text);
    if (name != names_.end() && std::holds_alternative<ByteVector>(name->second))
        return std::get<ByteVector>(name->second);
    throw StatementError{
        fmt::format(R"('{}' is not one of: ramp[:N], zeros, fill:N, u64:N, hex:DIGITS, "text" or an address)", text)};
}

bool Scope::matches(std::string_view pattern, std::uint64_t value) {
    if (pattern.starts_with('?')) {
        define(std::string{pattern.substr(1)}, value);
        return true;
    }
    bool fits = false;
    for (const std::string_view choice : split(pattern, '|')) {
        const std::size_t dots = choice.find("..");
        if (dots == std::string_view::npos) {
            fits |= number(choice) == value;
            continue;
        }
        // Signed, for PSNs before the first.
        const auto bound = [&](std::string_view text, std::int64_t open) {
            return text.empty() ? open : static_cast<std::int64_t>(number(text));
        };
        const std::int64_t min = bound(choice.substr(0, dots), INT64_MIN);
        const std::int64_t max = bound(choice.substr(dots + 2), INT64_MAX);
        if (min > max) throw StatementError{fmt::format("the range {} is empty", choice)};
        fits |= min <= static_cast<std::int64_t>(value) && static_cast<std::int64_t>(value) <= max;
    }
    return fits;
}

std::optional<std::string> Scope::difference(std::string_view text, Bytes data, std::size_t offset) const {
    return first_difference(bytes(text, std::max<std::size_t>(clip(data, offset).size(), 1)), data, offset);
}

std::optional<std::string> first_difference(Bytes wanted, Bytes data, std::size_t offset) {
    if (wanted.empty()) throw StatementError{"there are no bytes to compare; to expect empty data, write len=0"};
    const Bytes part = clip(data, offset);
    const auto [one, other] = std::ranges::mismatch(wanted, part);
    if (one == wanted.end()) return std::nullopt;
    if (other == part.end()) return got::only(got::data_length(data.size()));
    return got::wrong_byte(*other, *one, offset + static_cast<std::size_t>(other - part.begin()));
}

std::string Arguments::subject(std::string_view what) {
    if (left_.empty() || left_.front().value) throw StatementError{fmt::format("{} must come first", what)};
    std::string word = std::move(left_.front().key);
    left_.erase(left_.begin());
    return word;
}

std::optional<std::string> Arguments::text(std::string_view key) {
    asked_for_.emplace_back(key);
    const auto found = std::ranges::find(left_, key, &Argument::key);
    if (found == left_.end()) return std::nullopt;
    if (found->adds) throw StatementError{fmt::format("{} takes =, and only a header field takes +=", key)};
    std::string value = found->value.value_or("1");
    left_.erase(found);
    if (std::ranges::find(left_, key, &Argument::key) != left_.end())
        throw StatementError{fmt::format("{} is given twice", key)};
    return value;
}

std::optional<std::uint64_t> Arguments::number(std::string_view key, std::uint64_t max) {
    const auto given = text(key);
    if (!given) return std::nullopt;
    const std::uint64_t value = scope_.number(*given);
    if (value > max) throw StatementError{fmt::format("{}={} is not from 0 to {}", key, *given, max)};
    return value;
}

std::optional<Duration> Arguments::time(std::string_view key) {
    const auto given = text(key);
    return given ? std::optional{parse_time(*given)} : std::nullopt;
}

ByteVector Arguments::data(std::size_t size, std::uint64_t ramp_from, std::optional<std::size_t> room) {
    const auto length = number("len", max_data_size);
    const auto given = text("data");
    ByteVector bytes =
        given ? scope_.bytes(*given, length.value_or(room.value_or(size))) : ramp(ramp_from, length.value_or(size));
    if (length && bytes.size() > *length)
        throw StatementError{fmt::format("the data has {} bytes, more than len", bytes.size())};
    bytes.resize(length.value_or(bytes.size()));
    return bytes;
}

std::vector<Argument> Arguments::rest() {
    for (Argument& argument : left_) argument.value = argument.value.value_or("1");
    return std::exchange(left_, {});
}

void Arguments::finish() const {
    if (left_.empty()) return;
    throw StatementError{asked_for_.empty()
                             ? fmt::format("the statement does not take '{}'", left_.front().key)
                             : fmt::format("'{}' is not one of: {}", left_.front().key, fmt::join(asked_for_, ", "))};
}

}  // namespace rdmascope::probes
