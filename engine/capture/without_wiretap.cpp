// Stands in for wiretap_reader.cpp in a build without Wireshark's libraries.

#include <fcntl.h>
#include <fmt/format.h>

#include "engine/capture/backends.hpp"

namespace rdmascope {

std::unique_ptr<CaptureReader> open_with_wiretap(const std::string& path, const std::string& name, Reading reading) {
    Descriptor file{path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file) throw CaptureError{fmt::format("cannot open {}: {}", name, last_system_error())};
    try {
        return open_with_libpcap(std::move(file), name, reading);
    } catch (const CaptureError& error) {
        throw CaptureError{
            fmt::format("{}. This rdmascope was built without Wireshark's libraries, and reads only "
                        "pcap and pcapng, plain or gzipped",
                        error.what())};
    }
}

}  // namespace rdmascope
