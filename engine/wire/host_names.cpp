#include "engine/wire/host_names.hpp"

namespace rdmascope {

void HostNames::add(const Address& address, const std::string& name) {
    if (name.empty()) return;
    names_.try_emplace(address, name);
    std::optional<Address>& named = addresses_.try_emplace(name, address).first->second;
    if (named != address) named.reset();
}

void HostNames::add(const HostNames& others) {
    for (const auto& [address, name] : others.names_) add(address, name);
}

std::optional<std::string> HostNames::name_of(const Address& address) const {
    const auto found = names_.find(address);
    return found != names_.end() ? std::optional{found->second} : std::nullopt;
}

std::optional<Address> HostNames::resolve(const std::string& text) const {
    const auto found = addresses_.find(text);
    return found != addresses_.end() ? found->second : parse_address(text);
}

std::string show_host(const Address& address, const std::optional<std::string>& name) {
    return name ? *name + " (" + to_string(address) + ")" : to_string(address);
}

std::string plain_name(Bytes bytes) {
    constexpr std::size_t max_length = 64;
    std::string name;
    for (const Byte byte : clip(bytes, 0, max_length)) {
        if (byte == 0) break;
        name += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
    }
    return name;
}

}  // namespace rdmascope
