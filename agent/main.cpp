#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <getopt.h>
#include <sys/random.h>

#include <filesystem>
#include <iostream>

#include "agent/session.hpp"
#include "engine/base/errors.hpp"
#include "replay/os/sockets.hpp"

namespace rdmascope::agent {
namespace {

using namespace replay;

constexpr std::string_view usage = R"(Does the verbs side of 'rdmascope replay --agent' on an RDMA device of this host.
Usage: rdmascope-agent --listen HOST:PORT | --listen unix:PATH | --device PATH

  --listen PLACE  Where replays connect; port 0 takes a free one
  --device PATH   A serial port that leads to them, as in a VM

It prints a token, and serves only who holds it, one at a time, until Ctrl-C. The connection is not encrypted.
)";

/// A serial port that nobody has open reads as ended, and cannot be waited on.
constexpr Duration look_at_port_every = std::chrono::milliseconds{20};

struct Arguments {
    std::string place;
    std::string device;
};

/// Nothing if they asked only for a text, which has been printed.
std::optional<Arguments> parse(int argc, char** argv) {
    constexpr std::array<option, 5> options{{{"listen", required_argument, nullptr, 'l'},
                                             {"device", required_argument, nullptr, 'd'},
                                             {"help", no_argument, nullptr, 'h'},
                                             {"version", no_argument, nullptr, 'v'}}};
    Arguments arguments;
    for (int letter = 0; (letter = getopt_long(argc, argv, "h", options.data(), nullptr)) != -1;) {
        if (letter == '?') throw InputError{"see --help"};
        if (letter == 'h' || letter == 'v') {
            std::cout << (letter == 'h' ? usage : "rdmascope-agent " RDMASCOPE_VERSION "\n") << std::flush;
            if (!std::cout) fail_with_errno("cannot write to standard output");
            return std::nullopt;
        }
        (letter == 'l' ? arguments.place : arguments.device) = optarg;
    }
    if (optind < argc || arguments.place.empty() == arguments.device.empty())
        throw InputError{"say where to listen, with either --listen or --device (see --help)"};
    return arguments;
}

std::string make_token() {
    std::array<Byte, 16> secret{};
    check(getentropy(secret.data(), secret.size()), "getentropy");
    return fmt::format("{:02x}", fmt::join(secret, ""));
}

/// One peer's failure is no reason to stop.
void serve(Descriptor connection, const std::string& token) {
    try {
        Session{std::move(connection), token}.serve();
    } catch (const Interrupted&) {
        throw;
    } catch (const std::exception& error) {
        std::cerr << "rdmascope-agent: dropped a peer: " << error.what() << '\n';
    }
}

[[noreturn]] void serve_socket(const std::string& place, const std::string& token) {
    const BoundSocket listener = listen_at(place);
    std::cout << "token " << token << "\nlistening at " << place_of(listener) << '\n' << std::flush;
    while (true) {
        wait_for({readable(listener.get())}, std::nullopt);
        if (Descriptor connection = accept_from(listener)) serve(std::move(connection), token);
    }
}

[[noreturn]] void serve_port(const std::string& path, const std::string& token) {
    const Descriptor port{open(path.c_str(), O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    if (!port) fail_with_errno("cannot open " + path);
    if (!std::filesystem::is_character_file(path)) throw InputError{path + " is no serial port"};
    std::cout << "token " << token << '\n' << std::flush;
    while (true) {
        wait_for({readable(port.get())}, std::nullopt);
        serve(Descriptor{dup(port.get())}, token);
        wait_for({}, clock_now() + look_at_port_every);
    }
}

}  // namespace
}  // namespace rdmascope::agent

int main(int argc, char** argv) {
    using namespace rdmascope::agent;
    try {
        const auto arguments = parse(argc, argv);
        if (!arguments) return 0;
        rdmascope::replay::catch_interrupts();
        if (arguments->place.empty()) serve_port(arguments->device, make_token());
        serve_socket(arguments->place, make_token());
    } catch (const rdmascope::replay::Interrupted&) {
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "rdmascope-agent: " << error.what() << '\n';
        return 2;
    }
}
