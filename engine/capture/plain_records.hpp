// The ordinary records of little-endian pcap and pcapng, parsed where they lie.
#pragma once

#include "engine/wire/frame.hpp"

namespace rdmascope {

/// It knows only what tcpdump and dumpcap write. It calls everything else unusual, including damage.
class PlainRecords {
public:
    struct Parsed {
        enum class Kind : std::uint8_t { frame, metadata, incomplete, unusual };

        Kind kind = Kind::unusual;
        std::size_t size = 0;  ///< of the record
    };

    /// Records come in order, from the file's header on. For a frame, this sets its time, link, bytes and cut_off.
    Parsed parse(Bytes bytes, Frame& frame);

private:
    enum class Format : std::uint8_t { not_known_yet, pcap, pcapng };

    struct Interface {
        LinkType link = LinkType::other;
        Duration tick{};
    };

    Parsed parse_file_header(Bytes bytes);
    Parsed parse_pcap_record(Bytes bytes, Frame& frame) const;
    Parsed parse_block(Bytes bytes, Frame& frame);
    bool starts_plain_packet_block(Bytes bytes) const;
    bool read_packet_block(Bytes body, Frame& frame) const;
    bool read_interface_block(Bytes body);

    Format format_ = Format::not_known_yet;
    std::vector<Interface> interfaces_;
    bool has_had_packet_ = false;
};

}  // namespace rdmascope
