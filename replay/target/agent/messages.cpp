// A message is CBOR: a map for each struct, and an index and a value for each variant.

#include "replay/target/agent/messages.hpp"

#include <nlohmann/json.hpp>

#include "engine/base/errors.hpp"

using nlohmann::json;

template <>
struct nlohmann::adl_serializer<rdmascope::ByteVector> {
    static void to_json(json& out, const rdmascope::ByteVector& bytes) { out = json::binary(bytes); }
    static void from_json(const json& in, rdmascope::ByteVector& bytes) {
        bytes = rdmascope::to_vector(in.get_binary());
    }
};

template <>
struct nlohmann::adl_serializer<rdmascope::Psn> {
    static void to_json(json& out, rdmascope::Psn psn) { out = psn.value(); }
    static void from_json(const json& in, rdmascope::Psn& psn) { psn = rdmascope::Psn{in.get<std::uint32_t>()}; }
};

template <>
struct nlohmann::adl_serializer<rdmascope::Duration> {
    static void to_json(json& out, rdmascope::Duration duration) { out = duration.count(); }
    static void from_json(const json& in, rdmascope::Duration& duration) {
        duration = rdmascope::Duration{in.get<std::int64_t>()};
    }
};

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
    static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(nullptr); }
    static void from_json(const json& in, std::optional<Value>& value) {
        value = in.is_null() ? std::nullopt : std::optional{in.get<Value>()};
    }
};

template <typename... Cases>
struct nlohmann::adl_serializer<std::variant<Cases...>> {
    static void to_json(json& out, const std::variant<Cases...>& value) {
        out = json::array({value.index(), std::visit([](const auto& which) { return json(which); }, value)});
    }

    static void from_json(const json& in, std::variant<Cases...>& value) {
        const auto wanted = in.at(0).get<std::size_t>();
        if (wanted >= sizeof...(Cases)) throw rdmascope::TargetError{"a message of an unknown kind"};
        std::size_t index = 0;
        ((index++ == wanted ? void(value = in.at(1).get<Cases>()) : void()), ...);
    }
};

#define FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace rdmascope {

FIELDS(Gid, bytes)
FIELDS(MemoryRange, address, key, length)
FIELDS(QpConfig, service, send_depth, receive_depth, pkey, qkey, access)
FIELDS(MadRetries, timeout, count)
FIELDS(ListenOptions, tolerates_alternate_path)
FIELDS(ConnectOptions, responder_resources, initiator_depth, rnr_retry_count, private_data, mtu, retry_count,
       ack_timeout)
FIELDS(SendRequest, id, operation, local, remote_address, remote_key, swap_or_add, compare, flush_selectivity,
       flush_placement, immediate, invalidate, solicited, signalled, remote_qp, qkey)
FIELDS(Completion, id, qpn, status, is_receive, operation, length, immediate, invalidated, source_qp,
       has_network_header)

namespace replay {

FIELDS(CreateQp, channel, config, is_exact, posts_batches)
FIELDS(PathSettings, first_psn, ack_timeout, retry_count, rnr_retry_count, rnr_timer, initiator_depth,
       responder_resources)
FIELDS(ConnectQp, channel, remote_qp, mtu, settings)
FIELDS(QueryQp, channel)
FIELDS(Listen, service, enabled, options)
FIELDS(Connect, channel, service, options)
FIELDS(AnswerRequest, channel, service, remote_qp, options, reject)
FIELDS(Disconnect, channel)
FIELDS(RegisterRegion, region, length, access, page_offset, invalidated_on)
FIELDS(WriteMemory, region, offset, data)
FIELDS(ReadMemory, region, offset, length)
FIELDS(PostReceive, channel, id, length, has_bad_key)
FIELDS(PostSend, channel, request, data, has_bad_key, copies)
FIELDS(SendMad, channel, mad, retries)
FIELDS(AnswerMad, channel, request, response)
FIELDS(CommandFailure, cause, is_unsupported)
FIELDS(Done, failure, qpn, send_psn, receive_psn, pkey, region, data, send_capacity, receive_capacity, state)
FIELDS(Completed, channel, completion, data)
FIELDS(Event, channel, kind, data, reason, sidr_status, cause)
FIELDS(Hello, protocol, token, session, device_address, player_address)
FIELDS(DeviceLimits, name, mtu, qps, memory, has_atomics, has_windows, has_flush, has_atomic_write, has_gid_hole)
FIELDS(Welcome, session, failure, limits)

static void to_json(json& /*out*/, const Sync& /*sync*/) {}
static void from_json(const json& /*in*/, Sync& /*sync*/) {}

namespace {

/// The library recurses without a limit, and casts a float to an integer that cannot hold it. No message is deep, or
/// has a float, a tag or an item of indefinite length.
bool is_plain_cbor(Bytes bytes) {
    constexpr std::size_t deepest = 16;
    enum class Major : std::uint8_t { octets = 2, text, array, map, tag, simple };
    std::vector<std::uint64_t> items_left{1};  // at each depth
    while (!bytes.empty() && !items_left.empty()) {
        const Major major{static_cast<std::uint8_t>(bytes[0] >> 5)};
        const unsigned code = bytes[0] & 0x1FU;
        const std::size_t size = code < 24 ? 0 : std::size_t{1} << (code - 24);
        if (code > 27 || major == Major::tag || (major == Major::simple && size > 0)) return false;
        const std::uint64_t value = size == 0 ? code : load_be(clip(bytes, 1, size));
        bytes = clip(bytes, 1 + size);
        --items_left.back();
        if (major >= Major::octets && major <= Major::map && value > bytes.size()) return false;
        if (major == Major::octets || major == Major::text) bytes = bytes.subspan(value);
        if (major == Major::array || major == Major::map) items_left.push_back(major == Major::map ? 2 * value : value);
        if (items_left.size() > deepest) return false;
        while (!items_left.empty() && items_left.back() == 0) items_left.pop_back();
    }
    return true;
}

[[noreturn]] void refuse_message() {
    throw TargetError{"the other end does not speak this version of the agent's protocol"};
}

template <typename Message>
Message decode(Bytes bytes) {
    if (!is_plain_cbor(bytes)) refuse_message();
    try {
        return json::from_cbor(bytes.begin(), bytes.end()).get<Message>();
    } catch (const json::exception&) {
        refuse_message();
    }
}

}  // namespace

ByteVector encode(const ToAgent& message) {
    return json::to_cbor(json(message));
}

ByteVector encode(const FromAgent& message) {
    return json::to_cbor(json(message));
}

ToAgent decode_to_agent(Bytes bytes) {
    return decode<ToAgent>(bytes);
}

FromAgent decode_from_agent(Bytes bytes) {
    return decode<FromAgent>(bytes);
}

}  // namespace replay
}  // namespace rdmascope
