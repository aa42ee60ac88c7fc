// The names of NVMe's commands and statuses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rdmascope::protocols::nvme {

std::string_view admin_command_name(std::uint8_t opcode);
std::string_view io_command_name(std::uint8_t opcode);
std::string_view fabrics_command_name(std::uint8_t type);

// The code is the status code type (SCT) times 0x100, plus the status code (SC). Fabrics commands give some codes
// another meaning.
std::string describe_status(std::uint32_t code);
std::string describe_fabrics_status(std::uint32_t code);

/// For the status in the private data of a REJ.
std::string describe_cm_status(std::uint32_t code);

}  // namespace rdmascope::protocols::nvme
