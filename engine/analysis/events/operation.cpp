#include "engine/analysis/events/operation.hpp"

#include <fmt/format.h>

#include <array>

#include "engine/base/number_format.hpp"

namespace rdmascope {

const ProtocolInfo& info(Protocol protocol) {
    static constexpr auto known = std::to_array<ProtocolInfo>({
        {"nvme-of", "NVMe-oF", "host", "target", "command", "completion"},
        {"nfs", "NFS", "client", "server", "call", "reply"},
        {"iser", "iSER", "initiator", "target", "command", "response"},
        {"smb-direct", "SMB Direct", "client", "server", "request", "response"},
    });
    return known.at(raw(protocol));
}

std::string_view to_string(OperationOutcome outcome) {
    return std::array{"unknown", "succeeded", "routine", "refused", "failed", "unanswered"}.at(raw(outcome));
}

std::string label_of(std::string_view name, const std::optional<IoExtent>& extent) {
    if (!extent) return std::string{name};
    return fmt::format("{} {} {}", name, extent->unit == IoExtent::Unit::bytes ? "offset" : "LBA", extent->start);
}

std::string describe_operation(std::string_view name, const std::optional<IoExtent>& extent) {
    if (!extent) return std::string{name};
    if (extent->unit == IoExtent::Unit::bytes)
        return fmt::format("{} of {} at offset {}", name, counted(extent->length, "byte"), extent->start);
    return fmt::format("{} of LBA {} ({}, {} {})", name, extent->start, counted(extent->length, "block"),
                       extent->unit == IoExtent::Unit::nvme_blocks ? "namespace" : "LUN", extent->volume);
}

}  // namespace rdmascope
