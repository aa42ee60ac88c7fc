#include "engine/report/html/element.hpp"

#include <fmt/format.h>

#include <sstream>

#include "engine/capture/text.hpp"

namespace rdmascope::html {

Element Element::add(const char* tag, std::string_view css_class) const {
    const Element child{pugi::xml_node{node_}.append_child(tag)};
    return css_class.empty() ? child : child.set("class", css_class);
}

Element Element::text(std::string_view words) const {
    pugi::xml_node{node_}.append_child(pugi::node_pcdata).set_value(printable(words).c_str());
    return *this;
}

Element Element::set(const char* attribute, std::string_view value) const {
    pugi::xml_node{node_}.append_attribute(attribute).set_value(printable(value).c_str());
    return *this;
}

Element Element::set(const char* attribute, double value) const {
    return set(attribute, fmt::format("{:.1f}", value));
}

void print(const pugi::xml_document& document) {
    // HTML does not know <td/>, and would show the white space of an indentation.
    std::ostringstream text;
    document.save(text, "", pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags);
    fmt::print("{}\n", text.view());
}

}  // namespace rdmascope::html
