#include "engine/analysis/protocols/nvme_names.hpp"

#include <fmt/format.h>

#include <array>

#include "engine/analysis/protocols/fields.hpp"

namespace rdmascope::protocols::nvme {
namespace {

// clang-format off
constexpr auto admin_commands = std::to_array<CodeName>({
    {0x02, "Get Log Page"}, {0x06, "Identify"}, {0x08, "Abort"}, {0x09, "Set Features"}, {0x0A, "Get Features"},
    {0x0C, "Asynchronous Event Request"}, {0x0D, "Namespace Management"}, {0x10, "Firmware Commit"},
    {0x11, "Firmware Image Download"}, {0x14, "Device Self-test"}, {0x15, "Namespace Attachment"}, {0x18, "Keep Alive"},
    {0x19, "Directive Send"}, {0x1A, "Directive Receive"}, {0x21, "Discovery Information Management"},
    {0x80, "Format NVM"}, {0x81, "Security Send"}, {0x82, "Security Receive"}, {0x84, "Sanitize"},
    {0x86, "Get LBA Status"}});

constexpr auto io_commands = std::to_array<CodeName>({
    {0x00, "Flush"}, {0x01, "Write"}, {0x02, "Read"}, {0x04, "Write Uncorrectable"}, {0x05, "Compare"},
    {0x08, "Write Zeroes"}, {0x09, "Dataset Management"}, {0x0C, "Verify"}, {0x0D, "Reservation Register"},
    {0x0E, "Reservation Report"}, {0x11, "Reservation Acquire"}, {0x15, "Reservation Release"}, {0x19, "Copy"},
    {0x79, "Zone Management Send"}, {0x7A, "Zone Management Receive"}, {0x7D, "Zone Append"}});

constexpr auto fabrics_commands = std::to_array<CodeName>({
    {0x00, "Property Set"}, {0x01, "Connect"}, {0x04, "Property Get"}, {0x05, "Authentication Send"},
    {0x06, "Authentication Receive"}, {0x08, "Disconnect"}});

constexpr auto statuses = std::to_array<CodeName>({
    {0x000, "Success"}, {0x001, "Invalid Command Opcode"}, {0x002, "Invalid Field in Command"},
    {0x003, "Command ID Conflict"}, {0x004, "Data Transfer Error"}, {0x005, "Aborted due to Power Loss"},
    {0x006, "Internal Error"}, {0x007, "Command Abort Requested"}, {0x008, "Aborted due to SQ Deletion"},
    {0x009, "Aborted due to Failed Fused Command"}, {0x00A, "Aborted due to Missing Fused Command"},
    {0x00B, "Invalid Namespace or Format"}, {0x00C, "Command Sequence Error"},
    {0x00D, "Invalid SGL Segment Descriptor"}, {0x00E, "Invalid Number of SGL Descriptors"},
    {0x00F, "Data SGL Length Invalid"}, {0x010, "Metadata SGL Length Invalid"}, {0x011, "SGL Descriptor Type Invalid"},
    {0x014, "Atomic Write Unit Exceeded"}, {0x015, "Operation Denied"}, {0x016, "SGL Offset Invalid"},
    {0x018, "Host Identifier Inconsistent Format"}, {0x019, "Keep Alive Timer Expired"},
    {0x01A, "Keep Alive Timeout Invalid"}, {0x01B, "Aborted due to Preempt and Abort"}, {0x01C, "Sanitize Failed"},
    {0x01D, "Sanitize In Progress"}, {0x020, "Namespace is Write Protected"}, {0x021, "Command Interrupted"},
    {0x022, "Transient Transport Error"}, {0x080, "LBA Out of Range"}, {0x081, "Capacity Exceeded"},
    {0x082, "Namespace Not Ready"}, {0x083, "Reservation Conflict"}, {0x084, "Format In Progress"},
    {0x101, "Invalid Queue Identifier"}, {0x102, "Invalid Queue Size"}, {0x103, "Abort Command Limit Exceeded"},
    {0x105, "Asynchronous Event Request Limit Exceeded"}, {0x109, "Invalid Log Page"}, {0x10A, "Invalid Format"},
    {0x10D, "Feature Identifier Not Saveable"}, {0x10E, "Feature Not Changeable"},
    {0x10F, "Feature Not Namespace Specific"}, {0x180, "Conflicting Attributes"},
    {0x181, "Invalid Protection Information"}, {0x182, "Attempted Write to Read Only Range"},
    {0x1B8, "Zone Boundary Error"}, {0x1B9, "Zone Is Full"}, {0x1BA, "Zone Is Read Only"}, {0x1BB, "Zone Is Offline"},
    {0x1BC, "Zone Invalid Write"}, {0x280, "Write Fault"}, {0x281, "Unrecovered Read Error"},
    {0x282, "End-to-end Guard Check Error"}, {0x283, "End-to-end Application Tag Check Error"},
    {0x284, "End-to-end Reference Tag Check Error"}, {0x285, "Compare Failure"}, {0x286, "Access Denied"},
    {0x287, "Deallocated or Unwritten Logical Block"}, {0x300, "Internal Path Error"},
    {0x301, "Asymmetric Access Persistent Loss"}, {0x302, "Asymmetric Access Inaccessible"},
    {0x303, "Asymmetric Access Transition"}, {0x360, "Controller Pathing Error"}, {0x370, "Host Pathing Error"},
    {0x371, "Command Aborted By Host"}});

constexpr auto fabrics_statuses = std::to_array<CodeName>({
    {0x180, "Incompatible Format"}, {0x181, "Controller Busy"}, {0x182, "Connect Invalid Parameters"},
    {0x183, "Connect Restart Discovery"}, {0x184, "Connect Invalid Host"}, {0x185, "Invalid Queue Type"},
    {0x190, "Discover Restart"}, {0x191, "Authentication Required"}});

constexpr auto cm_statuses = std::to_array<CodeName>({
    {1, "invalid private data length"}, {2, "invalid record format"}, {3, "invalid queue ID"},
    {4, "invalid host send queue size"}, {5, "invalid host receive queue size"}, {6, "no resources"},
    {7, "invalid IRD"}, {8, "invalid ORD"}, {9, "invalid controller ID"}});
// clang-format on

std::string with_numbers(std::string_view name, std::uint32_t code) {
    return fmt::format("{} (SCT {}, SC {:#04x})", name, code >> 8, code & 0xFF);
}

}  // namespace

std::string_view admin_command_name(std::uint8_t opcode) {
    return name_in(admin_commands, opcode, "Other admin command");
}

std::string_view io_command_name(std::uint8_t opcode) {
    return name_in(io_commands, opcode, "Other I/O command");
}

std::string_view fabrics_command_name(std::uint8_t type) {
    return name_in(fabrics_commands, type, "Other fabrics command");
}

std::string describe_status(std::uint32_t code) {
    return with_numbers(name_in(statuses, code, "an unknown status"), code);
}

std::string describe_fabrics_status(std::uint32_t code) {
    const std::string_view name = name_in(fabrics_statuses, code, {});
    return name.empty() ? describe_status(code) : with_numbers(name, code);
}

std::string describe_cm_status(std::uint32_t code) {
    return fmt::format("NVMe-oF status {} ({})", code, name_in(cm_statuses, code, "unknown"));
}

}  // namespace rdmascope::protocols::nvme
