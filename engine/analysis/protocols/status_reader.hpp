// Reads the statuses of a server's replies straight from the packets of one connection, for a caller that has no
// analyser. It reads only the first packet of each message, and ignores a packet that is not beyond all earlier ones.
#pragma once

#include <map>

#include "engine/analysis/protocols/decoder.hpp"

namespace rdmascope::protocols {

class StatusReader {
public:
    struct Reply {
        Tag tag = 0;
        std::string operation;
        OperationStatus status;
    };

    void on_client_request(const OpcodeInfo& opcode, RelativePsn psn, Bytes payload);

    /// Nothing unless the packet is a reply with a status.
    std::optional<Reply> on_server_request(const OpcodeInfo& opcode, RelativePsn psn, Bytes payload);

private:
    std::unique_ptr<Decoder> decoder_;
    std::map<Tag, Call> calls_;
    std::vector<ByteVector> written_;  ///< the starts of the latest WRITEs, of which one may hold a reply
    RelativePsn client_end_ = INT64_MIN;
    RelativePsn server_end_ = INT64_MIN;
};

}  // namespace rdmascope::protocols
