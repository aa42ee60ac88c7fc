// An id that reports print, with the text that `rdmascope explain` gives for it.
#pragma once

#include <string_view>

namespace rdmascope {

struct Term {
    std::string_view id;
    std::string_view title;
    std::string_view explanation;
};

}  // namespace rdmascope
