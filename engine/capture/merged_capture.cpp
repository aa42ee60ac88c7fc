#include "engine/capture/merged_capture.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstring>
#include <set>

namespace rdmascope {
namespace {

/// Smaller steps back in time are normal in a capture from several receive queues.
constexpr Duration clock_step = std::chrono::milliseconds{100};

/// libwiretap opens a picture or a text too, as one record without a time.
bool is_no_capture(std::span<const Frame> start) {
    return start.size() == 1 && start[0].link == LinkType::other && start[0].time == Time{};
}

/// Each open file has its buffers too, so a high limit is not used up.
std::size_t max_open_files() {
    constexpr rlim_t enough = 64;
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::min(enough, limit.rlim_cur / 4) : enough;
}

}  // namespace

MergedCapture::MergedCapture(std::span<const std::string> paths) : spare_descriptors_{max_open_files()} {
    // Reading a named pipe takes standard input's place.
    std::vector<std::string> ordered{paths.begin(), paths.end()};
    std::ranges::stable_partition(ordered, [](const std::string& path) { return path == "-"; });

    std::set<std::pair<dev_t, ino_t>> seen;
    for (const std::string& path : ordered) {
        struct stat status{};
        const bool exists = (path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) == 0;
        if (exists && !seen.emplace(status.st_dev, status.st_ino).second) continue;
        Source& source = sources_.emplace_back(Source{.path = path, .file = {display_name(path)}});
        source.size = status.st_size;
        // The newest file of a rotation may have nothing in it yet.
        const bool is_regular = exists && S_ISREG(status.st_mode);
        if (!is_regular || source.size > 0) survey(source, is_regular && path != "-");
    }
    // Where times are equal, ring9 goes before ring10.
    std::ranges::sort(sources_, [](const Source& one, const Source& other) {
        if (one.next_time != other.next_time) return one.next_time < other.next_time;
        return strverscmp(one.path.c_str(), other.path.c_str()) < 0;
    });
    for (Source& source : sources_) {
        if (source.next_time != Source::never) enqueue(source);
    }
}

/// Finds the time of its first frame.
void MergedCapture::survey(Source& source, bool can_reopen) {
    source.reader = open_capture(source.path);
    if (!can_reopen) spool(source);
    if (refill(source) && is_no_capture(source.batch))
        throw CaptureError{
            fmt::format("{} is not a capture: it reads as {}", source.file.name, source.reader->foreign_link())};
    if (can_reopen) close(source);
}

/// False if the file has changed since survey(). A ring buffer that is still being written reuses its oldest file.
bool MergedCapture::open(Source& source) {
    const Time surveyed = source.next_time;
    try {
        source.reader = open_capture(source.path);
    } catch (const CaptureError& error) {
        source.file.problem = {false, error.what()};
        return false;
    }
    source.holds_descriptor = spare_descriptors_ > 0;
    if (source.holds_descriptor) {
        --spare_descriptors_;
    } else {
        spool(source);
    }
    if (refill(source) && source.next_time == surveyed) return true;
    close(source);
    source.file.problem = {false, "it was written anew while the set was read"};
    return false;
}

void MergedCapture::spool(Source& source) {
    auto spooled = spool_.take(*source.reader);
    edit_host_names().add(source.reader->host_names());
    source.reader = std::move(spooled);
}

void MergedCapture::close(Source& source) {
    source.batch = {};
    source.reader.reset();
    spare_descriptors_ += std::exchange(source.holds_descriptor, false) ? 1U : 0U;
}

/// False at its end, where it is closed.
bool MergedCapture::refill(Source& source) {
    source.batch = source.reader->next_batch();
    if (!source.batch.empty()) {
        source.next_time = source.batch.front().time;
        return true;
    }
    source.file.problem = source.reader->problem();
    edit_host_names().add(source.reader->host_names());
    if (!source.reader->foreign_link().empty()) note_foreign_link(source.reader->foreign_link());
    close(source);
    return false;
}

std::span<const Frame> MergedCapture::next_batch() {
    if (Source* source = std::exchange(drained_, nullptr); source != nullptr && refill(*source)) enqueue(*source);
    frames_.clear();
    while (!queue_.empty() && frames_.size() < batch_size && drained_ == nullptr) {
        Source& source = dequeue();
        if (source.reader || open(source)) take_frames(source);
    }
    return frames_;
}

/// Takes its frames until another file has an earlier one.
void MergedCapture::take_frames(Source& source) {
    MergedFile& file = source.file;
    if (file.frames == 0) file.first_frame = frames_read_ + 1;
    do {
        Frame& frame = frames_.emplace_back(source.batch.front());
        frame.number = file.last_frame = ++frames_read_;
        ++file.frames;
        if (frame.time + clock_step < std::exchange(source.latest_time, frame.time) && file.steps_back_at == 0)
            file.steps_back_at = frame.number;
        source.batch = source.batch.subspan(1);
        if (source.batch.empty()) {
            drained_ = &source;
            return;
        }
        source.next_time = source.batch.front().time;
    } while (frames_.size() < batch_size && (queue_.empty() || comes_later(queue_.front(), &source)));
    enqueue(source);
}

bool MergedCapture::comes_later(const Source* one, const Source* other) {
    return std::tie(one->next_time, one) > std::tie(other->next_time, other);
}

void MergedCapture::enqueue(Source& source) {
    queue_.push_back(&source);
    std::ranges::push_heap(queue_, comes_later);
}

MergedCapture::Source& MergedCapture::dequeue() {
    std::ranges::pop_heap(queue_, comes_later);
    Source& earliest = *queue_.back();
    queue_.pop_back();
    return earliest;
}

std::optional<double> MergedCapture::progress() const {
    double done = 0;
    double whole = 0;
    for (const Source& source : sources_) {
        const double share = source.reader ? source.reader->progress().value_or(0) : source.file.frames > 0 ? 1 : 0;
        done += share * static_cast<double>(source.size);
        whole += static_cast<double>(source.size);
    }
    return whole > 0 ? std::optional{done / whole} : std::nullopt;
}

std::vector<MergedFile> MergedCapture::files() const {
    std::vector<MergedFile> all;
    all.reserve(sources_.size());
    for (const Source& source : sources_) all.push_back(source.file);
    return all;
}

}  // namespace rdmascope
