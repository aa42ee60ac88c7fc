// Packets that were pasted as C, Python or Verilog source.
#pragma once

#include <string>
#include <string_view>

namespace rdmascope {

/// Leaves out comments, declarations and the names of functions, and turns byte strings and the numbers of an array
/// into hex digits. All else stays as it is, and on its line. Throws CaptureError.
std::string hex_in_source(std::string_view source);

[[noreturn]] void fail_in_hex(std::size_t line, std::string_view cause);

}  // namespace rdmascope
