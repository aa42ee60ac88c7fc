// The readers behind open_capture().
#pragma once

#include "engine/capture/descriptor.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

inline constexpr int infiniband_link_type = 247;
inline constexpr std::string_view ends_mid_record_cause = "it ends in the middle of a header or record";

/// `path` is a file that can be opened again, or "-". `name` is for messages.
std::unique_ptr<CaptureReader> open_with_wiretap(const std::string& path, const std::string& name, Reading reading);

/// For pcap and pcapng, plain or gzipped. Only libpcap reads link type 247.
std::unique_ptr<CaptureReader> open_with_libpcap(Descriptor file, const std::string& name, Reading reading);

/// Gives what `library` would, and faster if the file is plain pcap or pcapng. Both must be at its start.
std::unique_ptr<CaptureReader> open_plain(Descriptor file, std::unique_ptr<CaptureReader> library);

}  // namespace rdmascope
