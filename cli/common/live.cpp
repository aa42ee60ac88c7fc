#include "cli/common/live.hpp"

#include <fmt/format.h>

#include <sstream>

#include "engine/base/errors.hpp"
#include "engine/report/terminal.hpp"
#include "replay/target/link/ethernet_port.hpp"

namespace rdmascope::cli {

Gid host_address(std::string_view option, const Address& given) {
    const auto gid = given.gid();
    if (!gid || gid->is_zero() || gid->is_multicast())
        throw InputError{
            fmt::format("{} {}: the live link is RoCEv2, and needs a host's IP address", option, to_string(given))};
    return *gid;
}

void check_pair(const Gid& ours, const Gid& peer) {
    if (ours != peer && ours.is_ipv4() == peer.is_ipv4()) return;
    throw InputError{
        fmt::format("the live addresses {} and {} must differ and be of one IP version; set both --address and --peer",
                    to_string(ours), to_string(peer))};
}

replay::LinkName link_to_serve_on(const std::string& text, bool has_peer) {
    const auto name = replay::parse_link_name(text);
    if (!name) throw InputError{fmt::format("--on {}: a link is socket:LOCAL,REMOTE or iface:NAME", text)};
    if (name->is_interface() && !has_peer)
        throw InputError{"on an interface nothing is sent without both --address and --peer"};
    return *name;
}

void check_own_mac(const std::optional<Mac>& mac, const replay::LinkName& link) {
    if (!mac) return;
    if (link.is_interface()) throw InputError{"--mac is for a socket: an interface has its own"};
    const bool is_multicast = (mac->front() & 1) != 0;
    if (is_multicast || *mac == Mac{})
        throw InputError{
            fmt::format("--mac {}: a host's MAC address cannot be multicast or all zeros", to_string(*mac))};
}

Duration patience_for_room(std::optional<Duration> timeout) {
    return std::max(timeout.value_or(Duration{}), replay::default_patience_for_room);
}

std::optional<Time> end_after(std::optional<Duration> duration) {
    return duration ? std::optional{replay::clock_now() + *duration} : std::nullopt;
}

std::vector<std::string> inputs_of(const replay::GuestOptions& guest) {
    std::string words = guest.job.command;
    const auto parts_words = [](char it) { return std::string_view{";|&()<>\"'`"}.find(it) != std::string_view::npos; };
    std::ranges::replace_if(words, parts_words, ' ');
    std::istringstream stream{words};
    std::vector<std::string> inputs{guest.kernel};
    for (std::string word; stream >> word;) {
        if (word != "-") inputs.push_back(word);
    }
    return inputs;
}

void print_trouble(const replay::Trouble& trouble) {
    const std::string when = trouble.frame != 0 ? fmt::format(" after frame {}", trouble.frame) : "";
    fmt::print("{}{}: {}\nIts console:\n{}\n",
               paint(trouble.is_fatal ? "The guest's kernel crashed" : "The guest's kernel warned", Colour::red), when,
               trouble.headline, trouble.console);
}

Recording::Recording(const Output& output, Remains remains) {
    if (!output.path.empty())
        writer_ = std::make_unique<CaptureWriter>(output, WriterOptions{.remains = remains, .rounds_pcap_times = true});
}

Recording::~Recording() {
    try {
        if (writer_ && !writer_->is_empty()) finish();
    } catch (const std::exception& error) {
        complain(error.what());
    }
}

replay::Tap Recording::tap() {
    if (!writer_) return {};
    return [this](Time time, Bytes frame) {
        try {
            writer_->add(time, frame);
        } catch (const std::exception&) {
            writer_.reset();
            throw;
        }
    };
}

void Recording::finish() {
    if (const auto writer = std::move(writer_)) writer->finish();
}

}  // namespace rdmascope::cli
