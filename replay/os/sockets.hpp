// Sockets that are named on a command line. All are non-blocking, and errors name the cause.
#pragma once

#include <sys/un.h>

#include "engine/base/descriptor.hpp"

namespace rdmascope::replay {

/// A bound socket. If it has a file, that goes with it.
class BoundSocket {
public:
    explicit BoundSocket(Descriptor descriptor, std::string path = {})
        : descriptor_{std::move(descriptor)}, path_{std::move(path)} {}
    BoundSocket(BoundSocket&& other) noexcept
        : descriptor_{std::move(other.descriptor_)}, path_{std::exchange(other.path_, {})} {}
    BoundSocket& operator=(BoundSocket&&) = delete;
    ~BoundSocket();

    int get() const { return descriptor_.get(); }

private:
    Descriptor descriptor_;
    std::string path_;
};

sockaddr_un unix_address(const std::string& path);

/// Takes the place of a socket file that nobody uses, and of nothing else.
BoundSocket bind_unix(const std::string& path, int type);

/// For `unix:PATH` or `HOST:PORT`.
BoundSocket listen_at(const std::string& place);
Descriptor connect_to(const std::string& place);

/// Empty if nobody is waiting.
Descriptor accept_from(const BoundSocket& listener);

/// As listen_at() takes it, with the port that was chosen for port 0.
std::string place_of(const BoundSocket& listener);

std::pair<Descriptor, Descriptor> socket_pair(int type);

}  // namespace rdmascope::replay
