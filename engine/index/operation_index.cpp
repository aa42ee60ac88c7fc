#include "engine/index/operation_index.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"

namespace rdmascope {

std::optional<OperationOnFrame> OperationIndex::at(FrameNumber frame) const {
    const auto found = by_frame_.find(frame);
    if (found == by_frame_.end()) return std::nullopt;
    const auto& [protocol, operation] = operations_[found->second];
    OperationOnFrame result{protocol, OperationOnFrame::Role::transfer, &operation};
    if (frame == operation.request.frame) result.role = OperationOnFrame::Role::request;
    if (frame == operation.reply.frame) result.role = OperationOnFrame::Role::reply;
    return result;
}

void OperationIndex::update(Protocol protocol, const OperationRecord& operation) {
    const FrameNumber first = operation.request.frame != 0 ? operation.request.frame : operation.reply.frame;
    const auto [entry, is_new] = by_frame_.try_emplace(first, operations_.size());
    const std::size_t place = entry->second;
    (is_new ? operations_.emplace_back() : operations_[place]) = {protocol, operation};
    if (operation.reply.frame != 0) by_frame_.try_emplace(operation.reply.frame, place);
}

void OperationIndex::add_transfer(FrameNumber frame, FrameNumber request) {
    if (const auto found = by_frame_.find(request); found != by_frame_.end())
        by_frame_.try_emplace(frame, std::size_t{found->second});
}

std::string name_of(const OperationOnFrame& found) {
    const OperationRecord& operation = *found.operation;
    std::string label = label_of(operation.name, operation.extent);
    switch (found.role) {
        case OperationOnFrame::Role::request: return label;
        case OperationOnFrame::Role::transfer: return label + ": data";
        case OperationOnFrame::Role::reply: break;
    }
    const bool has_error = operation.status && operation.outcome != OperationOutcome::succeeded;
    return label + ": " + (has_error ? to_string(*operation.status) : std::string{info(found.protocol).reply});
}

std::string describe(const OperationOnFrame& found) {
    const OperationRecord& operation = *found.operation;
    const ProtocolInfo& words = info(found.protocol);
    std::string text = fmt::format("The packet belongs to the {} {} {}.", words.name, words.request,
                                   describe_operation(operation.name, operation.extent));
    if (operation.request.frame != 0 && operation.reply.frame != 0) {
        text += fmt::format(" The {} is in frame {}, and its {} is in frame {}.", words.request,
                            operation.request.frame, words.reply, operation.reply.frame);
    }
    if (!operation.latency) return text;
    text += " It took " + show_time(*operation.latency);
    if (const auto network = operation.network_time())
        text += fmt::format(": {} in the {} and {} in the network", show_time(*operation.server_time), words.server,
                            show_time(*network));
    return text + ".";
}

}  // namespace rdmascope
