// An unknown protocol can still be timed, as long as each SEND gets one SEND in reply before the next one passes.

#include <utility>

#include "engine/analysis/protocols/decoder.hpp"

namespace rdmascope::protocols {
namespace {

class PlainDecoder final : public Decoder {
public:
    RequestReading read_request(const Message& /*message*/) override {
        if (std::exchange(awaits_reply_, true)) return {Fit::misfit};
        return {Fit::fits, Call{.name = "SEND", .kind = Call::Kind::plain}};
    }

    ReplyReading read_reply(const Message& /*message*/) override {
        if (!std::exchange(awaits_reply_, false)) return {Fit::misfit};
        return {Fit::fits, Tag{}};
    }

    Result judge(const Call* /*call*/, const Message& /*reply*/, Bytes /*written*/) override {
        return {OperationOutcome::succeeded};
    }

private:
    bool awaits_reply_ = false;
};

}  // namespace

std::unique_ptr<Decoder> make_plain_decoder() {
    return std::make_unique<PlainDecoder>();
}

}  // namespace rdmascope::protocols
