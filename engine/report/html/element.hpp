// Builds a part of a page as a tree. Text enters only as text, so nothing from a capture can become markup.
#pragma once

#include <pugixml.hpp>
#include <string>

namespace rdmascope::html {

/// It refers to a node of a document, which must outlive it.
class Element {
public:
    explicit Element(pugi::xml_node node) : node_{node} {}

    /// Returns the new child.
    Element add(const char* tag, std::string_view css_class = {}) const;

    // These return this element.
    Element text(std::string_view words) const;
    Element set(const char* attribute, std::string_view value) const;
    Element set(const char* attribute, double value) const;

private:
    pugi::xml_node node_;
};

/// Writes to standard output.
void print(const pugi::xml_document& document);

}  // namespace rdmascope::html
