// A file as memory, for a caller that keeps its frames: they stay in the page cache, and are not copied.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>

#include "engine/base/bytes.hpp"
#include "engine/base/descriptor.hpp"

namespace rdmascope {

/// Where the file has shrunk or its disk has failed, it reads as zeros instead of raising SIGBUS.
class MappedFile {
public:
    /// Null if the file cannot be mapped, another one is, or the process has a limit on its address space.
    static std::shared_ptr<MappedFile> of(int fd);

    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    /// As many as the file had when it was mapped.
    const Bytes& bytes() const { return bytes_; }

    /// For reading from the front to the back. Nothing if the mapping lacks some of it.
    std::optional<Bytes> read(std::size_t offset, std::size_t size);

    /// Whether all that read() has given is still the same.
    bool is_intact() const;

private:
    MappedFile(Descriptor file, const struct stat& status, Bytes bytes);

    Descriptor file_;
    timespec changed_;
    Bytes bytes_;
    std::size_t read_end_ = 0;
    std::uint32_t read_crc_ = 0;
};

}  // namespace rdmascope
