// Every difference in libwiretap's API between Wireshark 4.0 and 4.6. Include this in place of its headers.
#pragma once

#include <wireshark.h>

#include <wiretap/wtap.h>
#include <ws_version.h>
#include <wsutil/wslog.h>

#include <cstddef>
#include <cstdint>

#define RDMASCOPE_WIRESHARK_AT_LEAST(major, minor) \
    (WIRESHARK_VERSION_MAJOR > (major) || (WIRESHARK_VERSION_MAJOR == (major) && WIRESHARK_VERSION_MINOR >= (minor)))

namespace rdmascope {

/// Without this, libwiretap prints its debug log.
inline void initialise_wiretap_log() {
#if RDMASCOPE_WIRESHARK_AT_LEAST(4, 6)
    ws_log_init(nullptr);
#else
    ws_log_init("rdmascope", nullptr);
#endif
}

/// One record of a file, with its bytes. Both stay valid until the next read into it.
/// Since 4.6 a wtap_rec holds the bytes itself. Before that, they were in a Buffer beside it.
class WiretapRecord {
public:
    WiretapRecord(const WiretapRecord&) = delete;
    WiretapRecord& operator=(const WiretapRecord&) = delete;

    const wtap_rec& header() const { return record_; }

#if RDMASCOPE_WIRESHARK_AT_LEAST(4, 6)
    WiretapRecord() { wtap_rec_init(&record_, initial_size); }
    ~WiretapRecord() { wtap_rec_cleanup(&record_); }

    const std::uint8_t* bytes() const { return ws_buffer_start_ptr(&record_.data); }

    bool read(wtap* file, int* error, char** details, std::int64_t* offset) {
        wtap_rec_reset(&record_);
        return wtap_read(file, &record_, error, details, offset);
    }

    bool read_at(wtap* file, std::int64_t offset, int* error, char** details) {
        wtap_rec_reset(&record_);
        return wtap_seek_read(file, offset, &record_, error, details);
    }
#else
    WiretapRecord() {
        wtap_rec_init(&record_);
        ws_buffer_init(&buffer_, initial_size);
    }

    ~WiretapRecord() {
        ws_buffer_free(&buffer_);
        wtap_rec_cleanup(&record_);
    }

    const std::uint8_t* bytes() const { return ws_buffer_start_ptr(&buffer_); }

    bool read(wtap* file, int* error, char** details, std::int64_t* offset) {
        wtap_rec_reset(&record_);
        return wtap_read(file, &record_, &buffer_, error, details, offset) != FALSE;
    }

    bool read_at(wtap* file, std::int64_t offset, int* error, char** details) {
        wtap_rec_reset(&record_);
        return wtap_seek_read(file, offset, &record_, &buffer_, error, details) != FALSE;
    }
#endif

private:
    static constexpr std::size_t initial_size = 2048;

    wtap_rec record_{};
#if !RDMASCOPE_WIRESHARK_AT_LEAST(4, 6)
    Buffer buffer_{};
#endif
};

}  // namespace rdmascope
