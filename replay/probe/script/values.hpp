// What the right side of KEY=VALUE means: numbers, bytes, times and patterns. Each call throws StatementError.
#pragma once

#include <map>
#include <variant>

#include "engine/wire/address.hpp"
#include "replay/probe/script/script.hpp"

namespace rdmascope::probes {

inline constexpr std::uint64_t max_data_size = std::uint64_t{16} << 20;

using Value = std::variant<std::uint64_t, ByteVector>;

/// Bytes that count up from `first`, modulo a prime, so that a shift by any power of two shows.
ByteVector ramp(std::uint64_t first, std::size_t size);

/// Nothing if `data` has `wanted` at that offset, or else words for the first byte that differs.
std::optional<std::string> first_difference(Bytes wanted, Bytes data, std::size_t offset);

Duration parse_time(std::string_view text);

/// The names that a probe has learnt so far.
class Scope {
public:
    void define(const std::string& name, Value value) { names_.insert_or_assign(name, std::move(value)); }

    bool knows(std::string_view name) const { return names_.contains(name); }

    /// Numbers and names, joined by + and -. It wraps at 64 bits.
    std::uint64_t number(std::string_view text) const;

    bool gives_bytes(std::string_view text) const;

    /// `size` is for the forms that have none of their own, such as fill:0xAA.
    ByteVector bytes(std::string_view text, std::size_t size) const;

    /// A number, a range A..B, or several with | between them. ?NAME takes any value and keeps it.
    bool matches(std::string_view pattern, std::uint64_t value);

    /// As first_difference(). A form without a size runs to the end of `data`.
    std::optional<std::string> difference(std::string_view text, Bytes data, std::size_t offset) const;

private:
    std::uint64_t term(std::string_view text) const;

    std::map<std::string, Value, std::less<>> names_;
};

/// A statement's arguments. Each is taken once, so that what is left over is a mistake.
class Arguments {
public:
    Arguments(const Statement& statement, const Scope& scope) : left_{statement.arguments}, scope_{scope} {}

    /// The bare word that comes first.
    std::string subject(std::string_view what);
    std::optional<std::string> text(std::string_view key);
    bool flag(std::string_view key) { return number(key, 1).value_or(0) != 0; }
    std::optional<std::uint64_t> number(std::string_view key, std::uint64_t max);
    std::optional<Duration> time(std::string_view key);

    /// Changes `value` only if the key is there.
    template <typename Number>
    void read(std::string_view key, Number& value, std::uint64_t max) {
        if (const auto given = number(key, max)) value = static_cast<Number>(*given);
    }

    /// From len= and data=. Without them it is `size` bytes of a ramp. Data without a size of its own gets `room`, if
    /// there is one.
    ByteVector data(std::size_t size, std::uint64_t ramp_from = 0, std::optional<std::size_t> room = {});

    /// Takes all that is left. A bare word stands for WORD=1.
    std::vector<Argument> rest();

    /// Throws if any is left.
    void finish() const;

private:
    std::vector<Argument> left_;
    std::vector<std::string> asked_for_;
    const Scope& scope_;
};

}  // namespace rdmascope::probes
