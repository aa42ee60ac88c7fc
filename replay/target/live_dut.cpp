#include "replay/target/live_dut.hpp"

#include <fmt/format.h>

#include "engine/base/errors.hpp"
#include "replay/os/sockets.hpp"

namespace rdmascope::replay {

bool LiveDut::is_on_interface() const {
    const auto* place = std::get_if<DevicePlace>(&place_);
    return place != nullptr && place->link.is_interface();
}

void LiveDut::boot(const GuestOptions& options) {
    constexpr Duration time_for_command = std::chrono::seconds{30};
    agent_.reset();
    Guest& guest = guest_.emplace(options, notify_);
    for (const Time deadline = clock_now() + time_for_command;
         guest.runs_a_command() && !guest.exit_status() && clock_now() < deadline; guest.tend()) {
        WaitList list;
        guest.add_to(list);
        wait_for(std::move(list), deadline);
    }
    agent_.emplace(guest.take_agent(), guest.token());
    description_ = guest.description();
    has_fresh_session_ = must_boot_ = false;
}

/// An interface lets in only what concerns one address.
void LiveDut::connect(const DevicePlace& place, const Hosts& hosts) {
    if (place.link.is_interface() && hosts.ours.address != hosts_.ours.address) link_.reset();
    if (!link_) link_ = open_link(place.link, hosts.ours.address);
    if (!agent_) agent_.emplace(connect_to(place.agent), place.token);
}

LivePeer LiveDut::begin(const Hosts& hosts, Tap tap) {
    port_.reset();
    const auto* place = std::get_if<DevicePlace>(&place_);
    if (place != nullptr) {
        connect(*place, hosts);
    } else if (must_boot_) {
        boot(std::get<GuestOptions>(place_));
    }
    const bool has_same_hosts = hosts.ours.address == hosts_.ours.address && hosts.peer.address == hosts_.peer.address;
    if (!std::exchange(has_fresh_session_, false) || !has_same_hosts) limits_ = agent_.value().begin(hosts);
    if (place != nullptr) description_ = limits_.name;

    Link& link = guest_ ? guest_->link() : *link_;
    while (link.receive()) continue;  // from QPs that are gone
    hosts_ = hosts;
    EthernetPort& port = port_.emplace(link, hosts.ours, hosts.peer.address, std::move(tap),
                                       place != nullptr ? place->patience_for_room : default_patience_for_room);
    const GivenMacs macs = place != nullptr ? place->macs : GivenMacs{.ours = hosts.ours.mac};
    if (!settle_macs(port, link, macs, hosts_) && place != nullptr)
        throw InputError{fmt::format("{} does not answer on the link; if a router lies between, --peer-mac names it{}",
                                     to_string(hosts.peer.address),
                                     macs.ours ? ". It may also have the address that --mac gives us" : "")};
    return {port, &agent_.value(), guest_ ? &*guest_ : nullptr};
}

std::optional<Trouble> LiveDut::end() {
    const auto has_complained = [&] {
        if (guest_) guest_->tend();
        return guest_ && guest_->trouble();
    };
    if (!must_boot_ || !guest_) {
        try {
            if (!has_complained()) limits_ = agent_.value().begin(hosts_);
            has_fresh_session_ = true;
        } catch (const SystemError&) {
            if (!abandon_guest() || !has_complained()) throw;
        }
    }
    if (!has_complained()) return std::nullopt;
    abandon_guest();
    return guest_.value().trouble();
}

bool LiveDut::abandon_guest() {
    if (!guest_) return false;
    if (!std::exchange(must_boot_, true)) guest_->hear_out();
    return true;
}

}  // namespace rdmascope::replay
