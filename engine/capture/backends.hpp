// The readers behind open_capture().
#pragma once

#include <cstdio>

#include "engine/base/descriptor.hpp"
#include "engine/capture/link_codes.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

inline constexpr std::string_view ends_mid_record_cause = "it ends in the middle of a header or record";

/// `path` is a file that can be opened again, or "-". `name` is for messages.
std::unique_ptr<CaptureReader> open_with_wiretap(const std::string& path, const std::string& name, Reading reading);

/// For pcap and pcapng, plain or gzipped, without libwiretap. That does not know link type 247.
std::unique_ptr<CaptureReader> open_with_libpcap(Descriptor file, const std::string& name, Reading reading);

struct CloseStream {
    void operator()(FILE* stream) const { static_cast<void>(fclose(stream)); }
};
using CaptureStream = std::unique_ptr<FILE, CloseStream>;

/// `fd` is the file that the stream reads from.
std::unique_ptr<CaptureReader> open_pcapng(CaptureStream stream, int fd);

/// Nothing unless it is a regular file.
std::optional<double> share_read_of(int fd);

/// Gives what `library` would, and faster if the file is plain pcap or pcapng. Both must be at its start.
std::unique_ptr<CaptureReader> open_plain(Descriptor file, std::unique_ptr<CaptureReader> library);

}  // namespace rdmascope
