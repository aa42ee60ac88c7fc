// Lists the MAD exchanges other than CM, and links each request to its response.
#pragma once

#include <map>

#include "engine/analysis/sink.hpp"
#include "engine/wire/mad.hpp"

namespace rdmascope {

struct Transaction {
    MadClass management_class{};
    TransactionId tid{};
    Address initiator;
    FrameNumber first_frame = 0;
    FrameNumber request = 0;  ///< its latest transmission, until a response comes
    bool complete = false;    ///< the response, or its last segment, was seen
};

class MadTracker {
public:
    explicit MadTracker(Sink& sink) : sink_{sink} {}

    /// Returns the frame of the request that this packet answers, or 0.
    FrameNumber follow(const Observed& on);

    const std::vector<Transaction>& transactions() const { return transactions_; }

private:
    /// A TID is unique only for one initiator and one class.
    using Key = std::tuple<TransactionId, MadClass, Address>;

    Sink& sink_;
    std::vector<Transaction> transactions_;
    std::map<Key, std::size_t> by_key_;
};

}  // namespace rdmascope
