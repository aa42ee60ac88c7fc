// Reads and decodes a file on a thread of its own, while the caller follows the connections.
#pragma once

#include <condition_variable>
#include <thread>

#include "engine/capture/reader.hpp"
#include "engine/wire/packet.hpp"

namespace rdmascope {

struct DecodedBatch {
    std::vector<Frame> frames;
    std::vector<std::optional<Packet>> packets;  ///< one for each frame
    std::optional<double> progress;
    ByteVector bytes;  ///< that both borrow
};

class ReadAhead {
public:
    /// The reader is not the caller's to touch until this is gone. It must not wait for a pipe.
    explicit ReadAhead(CaptureReader& reader)
        : thread_{[this, &reader](const std::stop_token& stop) { work(stop, reader); }} {}

    /// It lasts until the next call. Null at the end. Throws what the reader threw.
    const DecodedBatch* next();

private:
    void work(const std::stop_token& stop, CaptureReader& reader);

    std::array<DecodedBatch, 8> ring_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::size_t filled_ = 0;
    std::size_t handed_out_ = 0;  ///< the last of them is still in use
    bool has_ended_ = false;
    std::exception_ptr failure_;
    std::jthread thread_;
};

}  // namespace rdmascope
