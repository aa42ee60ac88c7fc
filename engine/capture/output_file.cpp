#include "engine/capture/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <optional>
#include <random>

namespace rdmascope {
namespace {

std::optional<struct stat> status_of(const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? std::optional{status} : std::nullopt;
}

[[noreturn]] void fail_to_write(const std::string& path, const std::string& cause = last_system_error()) {
    throw OutputError{fmt::format("cannot write {}: {}", path, cause)};
}

/// Renaming over a pipe or a device would replace it, and an open file that was deleted has no name to take over.
bool is_written_in_place(const std::string& path) {
    const auto status = status_of(path);
    return status && (!S_ISREG(status->st_mode) || status->st_nlink == 0);
}

/// Only root may give a file away, and some file systems have no modes, so neither failure stops the job.
void copy_owner_and_mode(const struct stat& from, int to) {
    const bool keeps_group =
        fchown(to, from.st_uid, from.st_gid) == 0 || fchown(to, static_cast<uid_t>(-1), from.st_gid) == 0;
    // What the old group was allowed is not meant for another one.
    const mode_t group_only = from.st_mode & S_IRWXG & ~((from.st_mode & S_IRWXO) << 3);
    fchmod(to, from.st_mode & ACCESSPERMS & ~(keeps_group ? 0 : group_only));
}

}  // namespace

bool is_same_file(const std::string& input, const std::string& output) {
    const auto in = status_of(input == "-" ? "/dev/stdin" : input);
    const auto out = status_of(output);
    return in && out && in->st_dev == out->st_dev && in->st_ino == out->st_ino;
}

std::filesystem::path end_of_links(std::filesystem::path path) {
    constexpr int max_links = 40;
    std::error_code error;
    for (int links = 0; links < max_links && is_symlink(path, error); ++links)
        path = path.parent_path() / read_symlink(path);
    return absolute(path);
}

bool holds_data(const std::string& path) {
    const auto status = status_of(path);
    return status && (S_ISBLK(status->st_mode) || (S_ISREG(status->st_mode) && status->st_size > 0));
}

void check_output(const Output& output) {
    const auto status = status_of(output.path);
    // This also stops at a link that the kernel forbids us to follow.
    if (!status && errno != ENOENT) fail_to_write(output.path);
    if (status && S_ISDIR(status->st_mode)) fail_to_write(output.path, "it is a folder");
    if (!output.may_replace && holds_data(output.path))
        throw OutputError{output.path + " is there already; --force replaces it"};
    const std::filesystem::path changed =
        is_written_in_place(output.path) ? std::filesystem::path{output.path} : end_of_links(output.path).parent_path();
    if (faccessat(AT_FDCWD, changed.c_str(), W_OK, AT_EACCESS) != 0) fail_to_write(output.path);
}

OutputFile::OutputFile(Output output) : output_{std::move(output)} {
    check_output(output_);
    if (!is_written_in_place(output_.path)) {
        open_draft();
        return;
    }
    file_ = Descriptor{open(output_.path.c_str(), O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC)};
    if (!file_) fail();
    if (isatty(file_.get()) != 0) fail_to_write(output_.path, "it is a terminal");
}

void OutputFile::open_draft() {
    constexpr std::size_t max_stem = 200;  // leaves room for the suffix in a name of 255 bytes
    target_ = end_of_links(output_.path);
    const auto replaced = status_of(target_);
    const std::filesystem::path draft =
        target_.parent_path() /
        fmt::format("{}.{:08x}.part", target_.filename().string().substr(0, max_stem), std::random_device{}());
    // The draft of a private file must never be open to others.
    file_ = Descriptor{open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replaced ? 0600 : 0666)};
    if (!file_) fail();
    draft_ = draft;
    if (replaced) copy_owner_and_mode(*replaced, file_.get());
}

OutputFile::~OutputFile() {
    if (is_draft()) unlink(draft_.c_str());
}

void OutputFile::write(Bytes bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
        if (written < 0) fail();
        bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
}

void OutputFile::commit() {
    // The old data must not go before the new data is safe. NFS reports a full disk only at close().
    if (is_draft() && holds_data(target_) && fsync(file_.get()) != 0) fail();
    if (close(file_.release()) != 0) fail();
    if (!is_draft()) return;
    if (renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, target_.c_str(), RENAME_NOREPLACE) != 0) {
        if (!output_.may_replace && holds_data(target_)) {
            throw OutputError{fmt::format("another program has written {} meanwhile, so our output is left in {}",
                                          output_.path, std::exchange(draft_, {}).string())};
        }
        if (rename(draft_.c_str(), target_.c_str()) != 0) fail();
    }
    draft_.clear();
}

void OutputFile::fail() const {
    fail_to_write(output_.path);
}

void write_file(const Output& output, std::string_view content) {
    OutputFile file{output};
    file.write({reinterpret_cast<const Byte*>(content.data()), content.size()});
    file.commit();
}

}  // namespace rdmascope
