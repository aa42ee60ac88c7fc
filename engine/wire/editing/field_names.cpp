#include "engine/wire/editing/field_names.hpp"

#include <cctype>

#include "engine/wire/cm.hpp"
#include "engine/wire/network_headers.hpp"

namespace rdmascope {
namespace {

/// In lower case, with this between its words.
std::string slug_of(std::string_view name, std::string_view separator) {
    std::string slug;
    for (const char letter : name) {
        const auto code = static_cast<unsigned char>(letter);
        if (std::isalnum(code) != 0 || letter == '.') {
            slug += static_cast<char>(std::tolower(code));
        } else {
            slug += separator;
        }
    }
    return slug;
}

std::vector<NamedField> list_named_fields() {
    std::vector<NamedField> all;
    const auto add = [&]<typename Header>(Header, std::string_view name = Header::name) {
        for (const FieldInfo& field : Header::fields) {
            const bool is_listed = std::ranges::any_of(
                all, [&](const NamedField& it) { return it.header == name && it.field == field.name; });
            if (field.bits <= 64 && !is_listed) all.push_back({name, field.name, field.bits});
        }
    };
    const auto add_each = [&](auto... headers) { (add(headers), ...); };
    add_each(Ethernet{}, VlanTag{}, Ipv4{});
    add(Ipv6{}, ipv6_name);
    add_each(Udp{}, Lrh{}, Grh{}, Bth{});
    for_each_extension_header([&](auto header) { add(header); });
    add_each(MadHeader{}, Rmpp{}, CmIds{}, CmReq{});
    for (const auto& path : {CmReq::primary_path, CmReq::alternate_path}) add(CmPath{}, path.name);
    add_each(CmMra{}, CmRej{}, CmRep{}, CmDreq{}, CmLap{}, CmApr{}, CmSidrReq{}, CmSidrRep{});
    return all;
}

}  // namespace

std::optional<FieldInfo> NamedField::place_in(std::span<const Section> sections) const {
    const auto section = std::ranges::find(sections, header, &Section::name);
    if (section == sections.end()) return std::nullopt;
    const auto found = std::ranges::find(section->fields, field, &ShownField::name);
    return found != section->fields.end() ? std::optional{found->layout()} : std::nullopt;
}

std::span<const NamedField> named_fields() {
    static const std::vector<NamedField> all = list_named_fields();
    return all;
}

std::optional<NamedField> find_field(std::string_view name) {
    const auto found = std::ranges::find(named_fields(), slug_of(name, ""),
                                         [](const NamedField& it) { return slug_of(to_string(it), ""); });
    return found != named_fields().end() ? std::optional{*found} : std::nullopt;
}

std::string to_string(const NamedField& field) {
    return slug_of(field.header, "-") + '.' + slug_of(field.field, "-");
}

}  // namespace rdmascope
