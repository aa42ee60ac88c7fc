// The input of the targets that take frames. It is a pcap, so any capture is a seed and any finding can be opened.
#pragma once

#include "engine/analysis/events/options.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope::fuzz {

struct Sample {
    /// Any bytes are one: what is not a whole record is left out.
    static Sample from(Bytes pcap);

    /// Without the frames that would take it beyond that size.
    ByteVector to_pcap(std::size_t max_bytes) const;

    /// Each has an allocation of its own, so that ASan sees a read past its end.
    std::vector<Frame> numbered_frames() const;

    /// The next few bits of `choices`.
    std::uint32_t choose(unsigned bits);
    AnalysisOptions choose_analysis();

    std::uint32_t choices = 0;  ///< stand for the user's options; a pcap's unused time zone holds them
    LinkType link = LinkType::ethernet;
    std::vector<StoredFrame> frames;
};

}  // namespace rdmascope::fuzz
