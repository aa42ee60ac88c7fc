#include "replay/target/lab/trouble.hpp"

namespace rdmascope::replay {

std::string without_numbers(std::string text, std::string_view mark, std::string_view digits) {
    for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos;) {
        const std::size_t end = std::min(text.find_first_not_of(digits, at + mark.size()), text.size());
        if (end == at + mark.size()) {
            at = end;
        } else {
            text.erase(at, end - at);
        }
    }
    return text;
}

std::string steady_headline(std::string headline) {
    // Newer kernels end a warning with the processor and the task.
    headline.erase(std::min(headline.find(", CPU#"), headline.size()));
    for (const std::string_view mark : {" CPU: ", " PID: ", "+0x", "/0x", " 0x", " address: ", " addr "})
        headline = without_numbers(std::move(headline), mark, "0123456789abcdef");
    return without_numbers(std::move(headline), ":", "0123456789");
}

}  // namespace rdmascope::replay
