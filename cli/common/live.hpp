// What the commands that put frames on a link share.
#pragma once

#include "engine/capture/writer.hpp"
#include "replay/target/lab/guest.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::cli {

/// Throws, naming the option, unless the address is one that an IP host can have.
Gid host_address(std::string_view option, const Address& given);

/// Throws unless the two can talk to each other.
void check_pair(const Gid& ours, const Gid& peer);

/// For --on. Throws if it names no link, or an interface without a peer.
replay::LinkName link_to_serve_on(const std::string& text, bool has_peer);

/// For --mac. Throws unless we can have that address on this link.
void check_own_mac(const std::optional<Mac>& mac, const replay::LinkName& link);

/// How long a frame waits for room on a link, given --timeout.
Duration patience_for_room(std::optional<Duration> timeout);

/// Nothing for no duration.
std::optional<Time> end_after(std::optional<Duration> duration);

/// The files that may go into a guest: its kernel, and each word of its command.
std::vector<std::string> inputs_of(const replay::GuestOptions& guest);

void print_trouble(const replay::Trouble& trouble);

/// For --record. If the command fails, what had crossed the link is still written.
class Recording {
public:
    /// It does nothing for an empty path.
    Recording(const Output& output, Remains remains);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

    replay::Tap tap();
    void finish();

private:
    std::unique_ptr<CaptureWriter> writer_;
};

}  // namespace rdmascope::cli
