// The one way in which rdmascope writes a user's file. Everything here throws OutputError.
#pragma once

#include <filesystem>
#include <string>

#include "engine/base/bytes.hpp"
#include "engine/base/descriptor.hpp"
#include "engine/base/errors.hpp"

namespace rdmascope {

/// Its text names the file and the cause, for the user.
class OutputError : public SystemError {
public:
    using SystemError::SystemError;
};

/// A file that is to be written.
struct Output {
    std::string path;
    bool may_replace = false;  ///< whether the data that the file holds now may be lost
};

/// Under any name or link. The input may be "-", for standard input.
bool is_same_file(const std::string& input, const std::string& output);

/// The absolute name that a chain of symbolic links ends at, whether or not a file has that name yet.
std::filesystem::path end_of_links(std::filesystem::path path);

/// Whether writing there would destroy something. An empty file, a pipe and /dev/null have nothing to lose.
bool holds_data(const std::string& path);

/// For before a long job: throws unless an OutputFile could be opened now.
void check_output(const Output& output);

/// A regular file is written as a draft beside it, and appears whole at commit() or not at all. It takes the mode and,
/// if we may give it, the owner of the file that it replaces. Symbolic links are followed and stay. A pipe or a device
/// is written in place.
class OutputFile {
public:
    explicit OutputFile(Output output);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    void write(Bytes bytes);
    void commit();

    /// Until commit(), a draft can be read, changed and cut through its descriptor.
    bool is_draft() const { return !draft_.empty(); }
    int descriptor() const { return file_.get(); }

    /// Throws, with errno as the cause.
    [[noreturn]] void fail() const;

private:
    void open_draft();

    Output output_;
    std::filesystem::path target_;
    std::filesystem::path draft_;
    Descriptor file_;
};

void write_file(const Output& output, std::string_view content);

}  // namespace rdmascope
