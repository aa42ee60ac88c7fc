#include <fmt/format.h>

#include <array>
#include <cstring>

#include "engine/capture/backends.hpp"
#include "engine/capture/wiretap_record.hpp"

namespace rdmascope {
namespace {

void initialise_wiretap() {
    [[maybe_unused]] static const bool done = [] {
        initialise_wiretap_log();
        wtap_init(FALSE);
        return true;
    }();
}

/// Takes ownership of `details`.
std::string describe_error(int error, gchar* details) {
    const std::unique_ptr<gchar, decltype(&g_free)> owned{details, g_free};
    if (error == WTAP_ERR_FILE_UNKNOWN_FORMAT) return "it is not a capture file in any format that Wireshark knows";
    if (error == WTAP_ERR_SHORT_READ) return std::string{ends_mid_record_cause};
    return details != nullptr ? details : wtap_strerror(error);
}

/// libwiretap passes no context to its callbacks, so each reader sets this before it calls the library.
thread_local HostNames* names_being_read = nullptr;

void add_name_record(const void* address, std::size_t size, const char* name) {
    const Bytes text{reinterpret_cast<const Byte*>(name), std::strlen(name)};
    names_being_read->add(Address{Gid::from(Bytes{static_cast<const Byte*>(address), size})}, plain_name(text));
}

class WiretapReader final : public CaptureReader {
public:
    WiretapReader(wtap* file, bool has_size) : file_{file, wtap_close} {
        int error = 0;
        size_ = has_size ? wtap_file_size(file, &error) : 0;
        names_being_read = &edit_host_names();
        // Newer versions of the library pass one more argument.
        wtap_set_cb_new_ipv4(file,
                             [](unsigned address, const char* name, auto...) { add_name_record(&address, 4, name); });
        wtap_set_cb_new_ipv6(
            file, [](const auto* address, const char* name, auto...) { add_name_record(address, 16, name); });
    }

    std::span<const Frame> next_batch() override {
        names_being_read = &edit_host_names();
        std::size_t count = 0;
        while (count < batch_size && !at_end_ && read(records_[count], frames_[count])) ++count;
        return std::span{frames_}.first(count);
    }

    std::optional<StoredFrame> revisit(std::int64_t file_offset) override {
        int error = 0;
        gchar* details = nullptr;
        names_being_read = &edit_host_names();
        WiretapRecord& record = records_.front();
        const bool is_there = record.read_at(file_.get(), file_offset, &error, &details);
        g_free(details);
        if (!is_there) return std::nullopt;
        const Frame frame = frame_of(record.header(), record.bytes(), 0);
        return StoredFrame{frame.time, frame.link, to_vector(frame.bytes), frame.cut_off};
    }

    std::optional<double> progress() const override {
        if (size_ <= 0) return std::nullopt;
        return static_cast<double>(wtap_read_so_far(file_.get())) / static_cast<double>(size_);
    }

private:
    bool read(WiretapRecord& record, Frame& frame) {
        int error = 0;
        gchar* details = nullptr;
        std::int64_t offset = 0;
        at_end_ = !record.read(file_.get(), &error, &details, &offset);
        if (error != 0) stop({error == WTAP_ERR_SHORT_READ, describe_error(error, details)});
        if (at_end_) return false;

        frame = frame_of(record.header(), record.bytes(), ++frames_read_);
        frame.file_offset = offset;
        if (frame.link == LinkType::other) note_foreign_link(describe_record(record.header()));
        return true;
    }

    const char* describe_record(const wtap_rec& record) const {
        if (record.rec_type != REC_TYPE_PACKET)
            return wtap_file_type_subtype_description(wtap_file_type_subtype(file_.get()));
        return wtap_encap_description(record.rec_header.packet_header.pkt_encap);
    }

    std::unique_ptr<wtap, decltype(&wtap_close)> file_;
    std::array<WiretapRecord, batch_size> records_;
    std::array<Frame, batch_size> frames_;
    std::int64_t size_ = 0;
    FrameNumber frames_read_ = 0;
    bool at_end_ = false;
};

}  // namespace

std::unique_ptr<CaptureReader> open_with_wiretap(const std::string& path, const std::string& name, Reading reading) {
    initialise_wiretap();
    int error = 0;
    gchar* details = nullptr;
    wtap* file = wtap_open_offline(path.c_str(), WTAP_TYPE_AUTO, &error, &details,
                                   reading == Reading::with_revisits ? TRUE : FALSE);
    if (file == nullptr) throw CaptureError{fmt::format("cannot read {}: {}", name, describe_error(error, details))};
    return std::make_unique<WiretapReader>(file, path != "-");
}

}  // namespace rdmascope
