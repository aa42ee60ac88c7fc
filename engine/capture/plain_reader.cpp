// Reads a plain file in large blocks, and leaves the frames where they land. Mapping the file is hardly faster.

#include "engine/capture/backends.hpp"

#include <sys/stat.h>

#include "engine/capture/plain_records.hpp"

namespace rdmascope {
namespace {

bool is_same_record(const Frame& one, const Frame& other) {
    return one.time == other.time && one.link == other.link && one.cut_off == other.cut_off &&
           std::ranges::equal(one.bytes, other.bytes);
}

/// Gives the same results as libwiretap. The two must agree about the first frames, since several old variants of pcap
/// have the same file header. libwiretap takes over at the first unusual record, so it is the one that reports any
/// damage.
class PlainReader final : public CaptureReader {
public:
    PlainReader(Descriptor file, std::unique_ptr<CaptureReader> library)
        : file_{std::move(file)},
          library_{std::move(library)},
          from_library_{library_->next_batch()},
          state_{from_library_.size() == batch_size ? State::plain : State::left_to_library},
          first_size_{file_size()},
          first_bytes_{read_start(4096)} {}

    std::span<const Frame> next_batch() override {
        if (waiting_.empty()) {
            read_plain(own_block_);
            waiting_ = own_block_.frames;
        }
        if (waiting_.empty() && state_ == State::left_to_library) return next_from_library();
        const auto batch = waiting_.first(std::min(batch_size, waiting_.size()));
        waiting_ = waiting_.subspan(batch.size());
        return batch;
    }

    void read_block(FrameBlock& block) override {
        if (waiting_.empty()) read_plain(block);
        if (!waiting_.empty() || block.frames.empty()) CaptureReader::read_block(block);
    }

    std::optional<StoredFrame> revisit(std::int64_t file_offset) override { return library_->revisit(file_offset); }

    /// The library has read the records before the first packet, and it takes over at any later name record.
    const HostNames& host_names() const override { return library_->host_names(); }

    std::optional<double> progress() const override {
        if (state_ == State::left_to_library) return library_->progress();
        const off_t size = file_size();
        return offset_ < size ? static_cast<double>(offset_) / static_cast<double>(size) : 1;
    }

private:
    enum class State : std::uint8_t { plain, ended, left_to_library };
    using Kind = PlainRecords::Parsed::Kind;

    off_t file_size() const {
        struct stat status{};
        return fstat(file_.get(), &status) == 0 ? status.st_size : 0;
    }

    ByteVector read_start(std::size_t size) const {
        ByteVector start(size);
        start.resize(static_cast<std::size_t>(std::max<ssize_t>(pread(file_.get(), start.data(), size, 0), 0)));
        return start;
    }

    /// The block is empty only if `state_` is no longer plain.
    void read_plain(FrameBlock& block) {
        block.frames.clear();
        while (state_ == State::plain && block.frames.empty()) {
            if (const auto bytes = fetch(block.bytes); bytes && !bytes->empty()) {
                parse(*bytes, block.frames);
            } else {
                state_ = bytes ? State::ended : State::left_to_library;
            }
            if (state_ != State::plain) check_for_change();
        }
    }

    /// The next block. Nothing if it cannot be read.
    std::optional<Bytes> fetch(ByteVector& room) const {
        room.resize(FrameBlock::usual_size);
        const ssize_t size = pread(file_.get(), room.data(), room.size(), offset_);
        return size >= 0 ? std::optional{clip(room, 0, static_cast<std::size_t>(size))} : std::nullopt;
    }

    /// A ring buffer that is still being written reuses its oldest file.
    void check_for_change() {
        const bool has_shrunk = file_size() < std::max(first_size_, offset_);
        if (!has_shrunk && read_start(first_bytes_.size()) == first_bytes_) return;
        state_ = State::ended;
        stop({false, has_shrunk ? "it shrank while it was read" : "it was written anew while it was read"});
    }

    /// A record that does not parse starts the next block, since this one may have cut it off.
    void parse(Bytes block, std::vector<Frame>& frames) {
        for (Bytes rest = block; !rest.empty();) {
            Frame& frame = frames.emplace_back();
            auto [kind, size] = records_.parse(rest, frame);
            if (kind == Kind::frame && !is_confirmed(frame)) kind = Kind::unusual;
            if (kind == Kind::frame) {
                frame.number = ++frames_read_;
                frame.file_offset = offset_;
            } else {
                frames.pop_back();
                if (kind != Kind::metadata && rest.size() < block.size()) return;
                if (kind != Kind::metadata) return stop_at(kind == Kind::incomplete && is_end_of_file(block));
            }
            rest = rest.subspan(size);
            offset_ += static_cast<off_t>(size);
        }
    }

    bool is_confirmed(const Frame& frame) const {
        return frames_read_ >= from_library_.size() || is_same_record(frame, from_library_[frames_read_]);
    }

    bool is_end_of_file(Bytes block) const {
        Byte next = 0;
        return block.size() < FrameBlock::usual_size &&
               pread(file_.get(), &next, 1, offset_ + static_cast<off_t>(block.size())) == 0;
    }

    /// A capture that was cut short is too common to read twice.
    void stop_at(bool ends_mid_record) {
        state_ = ends_mid_record ? State::ended : State::left_to_library;
        if (ends_mid_record) stop({true, std::string{ends_mid_record_cause}});
    }

    /// The library cannot seek to a record and go on from there, so it reads past those that have been handed out.
    std::span<const Frame> next_from_library() {
        std::span<const Frame> batch = std::exchange(from_library_, {});
        while (batch.empty() || batch.back().number <= frames_read_) {
            batch = library_->next_batch();
            if (batch.empty()) break;
        }
        while (!batch.empty() && batch.front().number <= frames_read_) batch = batch.subspan(1);
        note_foreign_link(library_->foreign_link());
        if (const auto& problem = library_->problem()) stop(*problem);
        if (batch.empty() && !problem()) check_for_change();
        return batch;
    }

    Descriptor file_;
    std::unique_ptr<CaptureReader> library_;
    std::span<const Frame> from_library_;  ///< its first batch
    State state_;
    off_t first_size_;
    ByteVector first_bytes_;
    PlainRecords records_;
    off_t offset_ = 0;
    FrameNumber frames_read_ = 0;
    FrameBlock own_block_;
    std::span<const Frame> waiting_;  ///< the frames of `own_block_` that the caller has not got yet
};

}  // namespace

std::unique_ptr<CaptureReader> open_plain(Descriptor file, std::unique_ptr<CaptureReader> library) {
    return std::make_unique<PlainReader>(std::move(file), std::move(library));
}

}  // namespace rdmascope
