#include "replay/os/sockets.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <filesystem>

#include "engine/base/errors.hpp"
#include "replay/os/waiting.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::string_view unix_prefix = "unix:";
constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int backlog = 8;
constexpr Duration connect_patience = std::chrono::seconds{10};

Descriptor make_socket(int family, int type) {
    Descriptor descriptor{socket(family, type | socket_flags, 0)};
    if (!descriptor) fail_with_errno("cannot make a socket");
    return descriptor;
}

void enable(const Descriptor& descriptor, int level, int option) {
    const int on = 1;
    setsockopt(descriptor.get(), level, option, &on, sizeof on);
}

bool connect_unix(const Descriptor& descriptor, const std::string& path) {
    const sockaddr_un address = unix_address(path);
    return connect(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::unique_ptr<addrinfo, void (*)(addrinfo*)> look_up(const std::string& place) {
    const std::size_t colon = place.rfind(':');
    if (colon == std::string::npos || colon == 0 || colon + 1 == place.size())
        throw InputError{fmt::format("'{}' is neither HOST:PORT nor unix:PATH", place)};
    std::string host = place.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), place.substr(colon + 1).c_str(), &hints, &found))
        throw SystemError{fmt::format("{}: {}", place, gai_strerror(error))};
    return {found, freeaddrinfo};
}

}  // namespace

BoundSocket::~BoundSocket() {
    if (!path_.empty()) unlink(path_.c_str());
}

sockaddr_un unix_address(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof address.sun_path)
        throw InputError{fmt::format("'{}' cannot name a socket: the path must have 1 to {} characters", path,
                                     sizeof address.sun_path - 1)};
    path.copy(address.sun_path, path.size());
    return address;
}

BoundSocket bind_unix(const std::string& path, int type) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    if (const fs::file_status status = fs::symlink_status(path, ignored); fs::exists(status)) {
        if (!fs::is_socket(status))
            throw InputError{fmt::format("{} exists and is not a socket, so it is not replaced", path)};
        if (connect_unix(make_socket(AF_UNIX, type), path) || errno != ECONNREFUSED)
            throw SystemError{fmt::format("another program is using the socket {}", path)};
        fs::remove(path, ignored);
    }
    Descriptor descriptor = make_socket(AF_UNIX, type);
    const sockaddr_un address = unix_address(path);
    if (bind(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        fail_with_errno("cannot make the socket " + path);
    return BoundSocket{std::move(descriptor), path};
}

BoundSocket listen_at(const std::string& place) {
    const auto bind_tcp = [&] {
        const auto found = look_up(place);
        Descriptor descriptor = make_socket(found->ai_family, SOCK_STREAM);
        enable(descriptor, SOL_SOCKET, SO_REUSEADDR);
        enable(descriptor, IPPROTO_IPV6, IPV6_V6ONLY);
        enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
        if (bind(descriptor.get(), found->ai_addr, found->ai_addrlen) != 0)
            fail_with_errno("cannot listen at " + place);
        return BoundSocket{std::move(descriptor)};
    };
    BoundSocket listener =
        place.starts_with(unix_prefix) ? bind_unix(place.substr(unix_prefix.size()), SOCK_STREAM) : bind_tcp();
    if (listen(listener.get(), backlog) != 0) fail_with_errno("cannot listen at " + place);
    return listener;
}

Descriptor connect_to(const std::string& place) {
    if (place.starts_with(unix_prefix)) {
        Descriptor descriptor = make_socket(AF_UNIX, SOCK_STREAM);
        if (!connect_unix(descriptor, place.substr(unix_prefix.size()))) fail_with_errno("cannot reach " + place);
        return descriptor;
    }
    const auto found = look_up(place);
    Descriptor descriptor = make_socket(found->ai_family, SOCK_STREAM);
    enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
    // Asked again, connect() tells how the first call ended.
    const Time deadline = clock_now() + connect_patience;
    while (connect(descriptor.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EISCONN) {
        const bool is_under_way = errno == EINPROGRESS || errno == EALREADY;
        if (is_under_way && clock_now() >= deadline) errno = ETIMEDOUT;
        if (!is_under_way || errno == ETIMEDOUT) fail_with_errno("cannot reach " + place);
        wait_for({{descriptor.get(), POLLOUT, 0}}, deadline);
    }
    return descriptor;
}

Descriptor accept_from(const BoundSocket& listener) {
    return Descriptor{accept4(listener.get(), nullptr, nullptr, socket_flags)};
}

std::string place_of(const BoundSocket& listener) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    getsockname(listener.get(), generic, &size);
    if (address.ss_family == AF_UNIX)
        return fmt::format("{}{}", unix_prefix, reinterpret_cast<sockaddr_un*>(&address)->sun_path);
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    return address.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                         : fmt::format("{}:{}", host.data(), port.data());
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, type | socket_flags, 0, ends.data()) != 0) fail_with_errno("cannot make a pair of sockets");
    return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

}  // namespace rdmascope::replay
