// Small text files, whole. Each call throws, with the path and the cause.
#pragma once

#include <string>

namespace rdmascope::cli {

/// "-" is standard input.
std::string read_text_file(const std::string& path);

/// The file appears whole or not at all.
void write_text_file(const std::string& path, std::string_view text);

/// For before a long job: throws unless the folder for that file is there and can be written to.
void check_writable(const std::string& path);

}  // namespace rdmascope::cli
