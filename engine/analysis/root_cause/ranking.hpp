// Makes one short list from the root causes that are found for single connections and for the whole capture.
#pragma once

#include <map>

#include "engine/analysis/events/root_cause.hpp"
#include "engine/wire/host_names.hpp"

namespace rdmascope {

class Ranking {
public:
    /// Causes of one kind with the same culprit become one entry. It keeps the text of the one that ranks highest.
    void add(RootCause cause);

    void add(std::vector<RootCause> causes) {
        for (RootCause& cause : causes) add(std::move(cause));
    }

    /// Cuts it down to what is kept of the settled root causes of released connections.
    void shorten();

    /// A cause takes over the connections of its effects.
    std::vector<RootCause> most_damaging_first(const HostNames& names) &&;

private:
    struct Entry {
        RootCause cause;
        Duration total_time_lost{};
    };

    std::vector<Entry> entries_;  ///< among equals, the one that came first stays first
    std::map<std::pair<std::string_view, std::optional<Culprit>>, std::size_t> index_;
};

}  // namespace rdmascope
