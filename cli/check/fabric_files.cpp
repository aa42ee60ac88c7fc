#include "cli/check/fabric_files.hpp"

#include <fmt/format.h>

#include <sstream>

#include "cli/common/text_file.hpp"
#include "cli/common/values.hpp"
#include "engine/base/errors.hpp"

namespace rdmascope::cli {
namespace {

using Fields = std::vector<std::string>;

/// Commas or semicolons separate the fields of a line that has any, and blanks those of other lines.
Fields fields_of(std::string line) {
    line.erase(std::min(line.find('#'), line.size()));
    const bool is_csv = line.find_first_of(",;") != std::string::npos;
    Fields fields;
    for (std::size_t from = 0; from < line.size();) {
        const std::size_t until = std::min(line.find_first_of(is_csv ? ",;" : " \t", from), line.size());
        std::string field = line.substr(from, until - from);
        field.erase(field.find_last_not_of(" \t\r\"") + 1);
        field.erase(0, field.find_first_not_of(" \t\r\""));
        if (!field.empty() || (is_csv && !fields.empty())) fields.push_back(field);
        from = until + 1;
    }
    return fields;
}

/// `take` returns whether a line is an entry. Titles and headings before the first entry are skipped; they differ from
/// a mistyped entry in that they begin with a word without digits.
template <typename Take>
void read_entries(const std::string& path, std::string_view expected, Take take) {
    std::istringstream text{read_text_file(path)};
    bool has_entry = false;
    std::size_t number = 1;
    for (std::string line; std::getline(text, line); ++number) {
        const Fields fields = fields_of(line);
        if (fields.empty()) continue;
        const std::string word = fields[0].substr(0, fields[0].find(' '));
        if (fields.size() > 1 && !fields[1].empty() && take(fields)) {
            has_entry = true;
        } else if (has_entry || word.find_first_of("0123456789") != std::string::npos) {
            throw InputError{fmt::format("{}, line {}: expected {}, but found '{:.80}'", path, number, expected,
                                         line.substr(0, line.find('\r')))};
        }
    }
    if (!has_entry) throw InputError{fmt::format("{}: no line has {}", path, expected)};
}

/// An address in a hosts file may name its interface, as in fe80::1%eth0.
std::optional<Address> parse_listed_address(const std::string& text) {
    return parse_address(text.substr(0, text.find('%')));
}

/// Switches also write a MAC as 1c-34-da-00-00-05 or as 1c34.da00.0005.
std::optional<Mac> parse_listed_mac(std::string text) {
    std::erase_if(text, [](char it) { return it == ':' || it == '-' || it == '.'; });
    for (std::size_t at = 2; at < text.size() && at < 3 * Mac{}.size(); at += 3) text.insert(at, ":");
    return parse_mac(text);
}

}  // namespace

HostNames read_hosts(const std::string& path) {
    HostNames names;
    read_entries(path, "an address and a name", [&](const Fields& fields) {
        const auto first = parse_listed_address(fields[0]);
        const auto address = first ? first : parse_listed_address(fields[1]);
        if (address) names.add(*address, fields[first ? 1 : 0]);
        return address.has_value();
    });
    return names;
}

Topology read_topology(const std::string& path) {
    Topology topology;
    read_entries(path, "a port's MAC, and then the host or switch that the port faces", [&](Fields fields) {
        const auto mac = parse_listed_mac(fields[0]);
        if (!mac) return false;
        fields.resize(4);
        const PortLabel label{.device = fields[2], .port = fields[3], .peer = fields[1]};
        const std::string& peer = topology.try_emplace(*mac, label).first->second.peer;
        if (peer != label.peer)
            throw InputError{
                fmt::format("{}: the port {} faces both {} and {}", path, to_string(*mac), peer, label.peer)};
        return true;
    });
    return topology;
}

}  // namespace rdmascope::cli
