// A connection's ladder diagram as a table, so that a browser can search it and link to its rows.
#pragma once

#include "engine/index/timeline/ladder.hpp"
#include "engine/report/html/element.hpp"

namespace rdmascope::html {

class LadderTable {
public:
    /// It shows the rows around the first of these frames that the connection has. None of the frames is folded.
    LadderTable(const ConnectionPackets& packets, std::span<const FrameNumber> telling_frames);

    /// The frames that have a row of their own. Such a row has the id that anchor_of() gives.
    std::vector<FrameNumber> frames() const;
    static std::string anchor_of(FrameNumber frame);

    void write(Element parent) const;

private:
    void write_packet(Element row, std::size_t index) const;

    const ConnectionPackets& packets_;
    std::vector<Rung> rungs_;
};

}  // namespace rdmascope::html
