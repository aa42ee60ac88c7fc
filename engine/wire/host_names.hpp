// The names of hosts, from the user or from the capture file.
#pragma once

#include <map>

#include "engine/wire/address.hpp"

namespace rdmascope {

/// Such as "gpu05 (10.0.0.5)", or only the address.
std::string show_host(const Address& address, const std::optional<std::string>& name);

class HostNames {
public:
    /// An address keeps the first name that it gets.
    void add(const Address& address, const std::string& name);
    void add(const HostNames& others);

    std::optional<std::string> name_of(const Address& address) const;

    /// For an address, or for a name that belongs to exactly one address.
    std::optional<Address> resolve(const std::string& text) const;

    std::string show(const Address& address) const { return show_host(address, name_of(address)); }

private:
    std::map<Address, std::string> names_;
    std::map<std::string, std::optional<Address>> addresses_;  ///< nothing if several have the name
};

/// A name from a capture, which anybody may have written, as one short line of printable ASCII.
std::string plain_name(Bytes bytes);

}  // namespace rdmascope
