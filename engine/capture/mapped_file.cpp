#include "engine/capture/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>

#include "engine/wire/checksums.hpp"

namespace rdmascope {
namespace {

/// What the handler of SIGBUS knows.
struct Guard {
    std::atomic<bool> is_taken = false;
    std::atomic<bool> has_fired = false;
    void* start = nullptr;
    std::size_t size = 0;
    struct sigaction before{};
};

Guard guard;

/// POSIX does not promise that mmap() works in a handler. On Linux it is a bare system call.
void replace_with_zeros(int signal, siginfo_t* fault, void* /*context*/) {
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(fault->si_addr) - reinterpret_cast<std::uintptr_t>(guard.start);
    const bool is_ours = fault->si_code > 0 && offset < guard.size;
    if (is_ours) guard.has_fired = true;
    constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (is_ours && mmap(guard.start, guard.size, PROT_READ, flags, -1, 0) != MAP_FAILED) return;
    sigaction(signal, &guard.before, nullptr);
    static_cast<void>(raise(signal));
}

/// A mapping takes room for frames that nobody wants, too.
bool has_limited_address_space() {
    rlimit limit{};
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

std::shared_ptr<MappedFile> MappedFile::of(int fd) {
    Descriptor file{fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    struct stat status{};
    if (has_limited_address_space() || fstat(file.get(), &status) != 0 || guard.is_taken.exchange(true)) return nullptr;
    guard.size = static_cast<std::size_t>(status.st_size);
    guard.start = mmap(nullptr, guard.size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (guard.start == MAP_FAILED) {
        guard.is_taken = false;
        return nullptr;
    }
    guard.has_fired = false;
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = replace_with_zeros;
    sigaction(SIGBUS, &action, &guard.before);
    const Bytes bytes{static_cast<const Byte*>(guard.start), guard.size};
    return std::shared_ptr<MappedFile>{new MappedFile{std::move(file), status, bytes}};
}

MappedFile::MappedFile(Descriptor file, const struct stat& status, Bytes bytes)
    : file_{std::move(file)}, changed_{status.st_ctim}, bytes_{bytes} {}

MappedFile::~MappedFile() {
    sigaction(SIGBUS, &guard.before, nullptr);
    munmap(guard.start, guard.size);
    guard.is_taken = false;
}

std::optional<Bytes> MappedFile::read(std::size_t offset, std::size_t size) {
    const std::size_t end = offset + size;
    if (end > bytes_.size()) return std::nullopt;
    // This also fetches the bytes into the cache, where each record would be a miss that waits for the one before.
    if (end > read_end_) read_crc_ = crc32_of(bytes_.subspan(read_end_, end - read_end_), read_crc_);
    read_end_ = std::max(read_end_, end);
    return guard.has_fired ? std::nullopt : std::optional{bytes_.subspan(offset, size)};
}

bool MappedFile::is_intact() const {
    struct stat status{};
    const bool is_untouched = fstat(file_.get(), &status) == 0 && status.st_size == std::ssize(bytes_) &&
                              status.st_ctim.tv_sec == changed_.tv_sec && status.st_ctim.tv_nsec == changed_.tv_nsec;
    return (is_untouched || crc32_of(bytes_.first(read_end_)) == read_crc_) && !guard.has_fired;
}

}  // namespace rdmascope
