// Every difference in libwireshark's API between Wireshark 4.0 and 4.6 that the plugin meets.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "engine/capture/wiretap_compat.hpp"

#if RDMASCOPE_WIRESHARK_AT_LEAST(4, 4)
#include <wsutil/plugins.h>
#endif

namespace rdmascope::plugin {

/// The variable behind a boolean preference.
#if RDMASCOPE_WIRESHARK_AT_LEAST(4, 4)
using BoolPreference = bool;
#else
using BoolPreference = gboolean;
#endif

/// The callback for tshark's `-z` option. `Start` takes the option's text, and returns whether it succeeded.
template <bool (*Start)(const char*)>
auto start_statistics(const char* argument, void* /*data*/) {
#if RDMASCOPE_WIRESHARK_AT_LEAST(4, 6)
    return Start(argument);
#else
    if (!Start(argument)) std::exit(EXIT_FAILURE);  // as tshark's own statistics do, since it takes no result
#endif
}

}  // namespace rdmascope::plugin

#if RDMASCOPE_WIRESHARK_AT_LEAST(4, 4)
/// The loader asks what kind of plugin this is. Only plugin.cpp defines what is exported.
#define RDMASCOPE_DESCRIBE_PLUGIN                                               \
    extern "C" [[gnu::visibility("default")]] std::uint32_t plugin_describe() { \
        return WS_PLUGIN_DESC_DISSECTOR;                                        \
    }
#else
#define RDMASCOPE_DESCRIBE_PLUGIN
#endif
