#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/random.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>

#include "agent/session.hpp"
#include "engine/base/errors.hpp"
#include "replay/os/sockets.hpp"

namespace rdmascope::agent {
namespace {

using namespace replay;

/// A serial port that nobody has open reads as ended, and cannot be waited on.
constexpr Duration look_at_port_every = std::chrono::milliseconds{20};

struct Arguments {
    std::string place;
    std::string device;
};

/// Nothing after --help or --version, whose text has been printed.
std::optional<Arguments> parse(int argc, char** argv) {
    CLI::App app{"Posts verbs on an RDMA device of this host, for rdmascope's replay, probe and shrink.",
                 "rdmascope-agent"};
    app.set_version_flag("--version", "rdmascope-agent " RDMASCOPE_VERSION);
    app.footer(
        "Give either --listen or --device. The agent prints a token and runs until Ctrl-C. It serves one client at a "
        "time, and only a client that has the token. The connection is not encrypted.");
    Arguments arguments;
    app.option_defaults()->take_last();
    app.add_option("--listen", arguments.place, "Where clients connect; port 0 chooses a free port")
        ->type_name("HOST:PORT|unix:PATH");
    app.add_option("--device", arguments.device, "A serial port that leads to the client, as in a VM")
        ->type_name("PATH");
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        if (!std::cout.flush()) fail_with_errno("cannot write to standard output");
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw InputError{fmt::format("{} (see --help)", error.what())};
    }
    if (arguments.place.empty() == arguments.device.empty())
        throw InputError{"say where to listen, with either --listen or --device (see --help)"};
    return arguments;
}

std::string make_token() {
    std::array<Byte, 16> secret{};
    check(getentropy(secret.data(), secret.size()), "getentropy");
    return fmt::format("{:02x}", fmt::join(secret, ""));
}

/// One client's failure is no reason to stop.
void serve(Descriptor connection, const std::string& token) {
    try {
        Session{std::move(connection), token}.serve();
    } catch (const Interrupted&) {
        throw;
    } catch (const std::exception& error) {
        std::cerr << "rdmascope-agent: dropped a client: " << error.what() << '\n';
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
    if (!std::filesystem::is_character_file(path)) throw InputError{path + " is not a serial port"};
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
