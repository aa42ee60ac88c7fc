// Kinds of option that several commands have.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/common/command.hpp"
#include "cli/common/edits.hpp"
#include "cli/common/values.hpp"
#include "engine/analysis/events/options.hpp"
#include "engine/capture/output_file.hpp"

namespace rdmascope::cli {

template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <typename Value>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Value& value,
                        const Choices<std::type_identity_t<Value>>& choices, const std::string& help) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& choice : choices) words.push_back(choice.first);
    const auto choose = [&value, choices](const std::string& word) {
        value = std::ranges::find(choices, word, &std::pair<std::string, Value>::first)->second;
    };
    return command.add_option_function<std::string>(name, choose, help)
        ->check(CLI::IsMember{words}.description(""))
        ->type_name(CLI::detail::join(words, "|"));
}

/// `parse` gives nothing for a text that is not `what`.
template <typename Parse>
auto parse_or_refuse(const std::string& name, const std::string& text, Parse parse, std::string_view what) {
    const auto value = parse(text);
    if (!value) throw CLI::ValidationError{name, fmt::format("'{}' is not {}", text, what)};
    return *value;
}

template <typename Value, typename Parse>
CLI::Option* add_value(CLI::App& command, const std::string& name, std::optional<Value>& value, Parse parse,
                       std::string_view what, const std::string& help) {
    return command.add_option_function<std::string>(
        name, [=, &value](const std::string& text) { value = parse_or_refuse(name, text, parse, what); }, help);
}

/// The option may be repeated, and takes several values with commas.
template <typename Value, typename Parse>
CLI::Option* add_values(CLI::App& command, const std::string& name, std::vector<Value>& values, Parse parse,
                        std::string_view what, const std::string& help) {
    const auto take = [=, &values](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) values.push_back(parse_or_refuse(name, text, parse, what));
    };
    return command.add_option_function<std::vector<std::string>>(name, take, help)
        ->allow_extra_args(false)
        ->delimiter(',');
}

/// In decimal or hex. `Value` is an integer or a strong type for one, and may be optional.
template <typename Value, typename Variable>
CLI::Option* add_number(CLI::App& command, const std::string& name, Variable& variable, std::uint64_t min,
                        std::uint64_t max, const std::string& help) {
    const auto parse = [=](std::string_view text) {
        return parse_number(text, max) >= min ? parse_number(text, max) : std::nullopt;
    };
    const auto take = [=, &variable](const std::string& text) {
        variable =
            static_cast<Value>(parse_or_refuse(name, text, parse, fmt::format("a number from {} to {}", min, max)));
    };
    return command.add_option_function<std::string>(name, take, help)->type_name("N");
}

inline constexpr std::string_view an_address = "an IP address, a GID or lid:N";
inline constexpr std::string_view a_time = "a number of seconds";
inline constexpr std::string_view a_qpn = "a 24-bit QP number";
inline constexpr std::string_view a_mac = "a MAC address such as 02:00:00:00:00:01";
inline constexpr std::string_view a_connection = "a connection's number";

inline CLI::Option* add_address(CLI::App& command, const std::string& name, std::optional<Address>& address,
                                const std::string& help) {
    return add_value(command, name, address, parse_address, an_address, help)->type_name("ADDRESS");
}

template <typename Variable>
CLI::Option* add_path_mtu(CLI::App& command, Variable& mtu, const std::string& help) {
    using enum PathMtu;
    return add_choice(command, "--path-mtu", mtu,
                      {{"256", mtu256}, {"512", mtu512}, {"1024", mtu1024}, {"2048", mtu2048}, {"4096", mtu4096}},
                      help);
}

inline void put_in_group(const std::string& group, std::initializer_list<CLI::Option*> options) {
    for (CLI::Option* option : options) option->group(group);
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help);
/// A command that reports, and so has --format.
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Format& format);

/// For each command that reads a capture. add_analysis_options() includes it.
void add_udp_port(CLI::App& command);

/// An option or argument that names a capture to write. It refuses a name that asks for a format that we do not write.
CLI::Option* add_capture_output(CLI::App& command, const std::string& name, std::string& path, const std::string& help);

/// Every command that writes a file has it.
CLI::Option* add_force(CLI::App& command, bool& forces);

/// With its --force.
CLI::Option* add_record(CLI::App& command, Output& output,
                        const std::string& help = "Write the frames of both directions to a capture file");

void add_fail_on(CLI::App& command, std::optional<Severity>& lowest);
void add_hosts_file(CLI::App& command, HostNames& names);
void add_analysis_options(CLI::App& command, AnalysisOptions& options);
void add_faults(CLI::App& command, std::vector<Fault>& faults);
/// The faults that need a live link in both directions.
void add_path_faults(CLI::App& command, std::vector<Fault>& faults);
void add_edits(CLI::App& command, Edits& edits);

}  // namespace rdmascope::cli
