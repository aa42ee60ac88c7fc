// What the commands that put frames on a link share.
#pragma once

#include "engine/capture/writer.hpp"
#include "replay/target/lab/guest.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::cli {

/// Nothing for no duration.
std::optional<Time> end_after(std::optional<Duration> duration);

void print_trouble(const replay::Trouble& trouble);

/// For --record. If the command fails, what had crossed the link is still written.
class Recording {
public:
    /// It does nothing for an empty path.
    Recording(const Output& output, Remains remains);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

    replay::Tap tap();
    void finish();

private:
    std::unique_ptr<CaptureWriter> writer_;
};

}  // namespace rdmascope::cli
