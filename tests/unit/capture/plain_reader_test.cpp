// The reader of plain files must give what libwiretap gives, whatever the file holds.

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "engine/capture/backends.hpp"
#include "engine/capture/encoder.hpp"
#include "engine/input/read_ahead.hpp"
#include "tests/unit/support/recording.hpp"

namespace rdmascope::test {
namespace {

constexpr std::array plain_formats{FileFormat::pcap, FileFormat::pcap_in_nanoseconds, FileFormat::pcapng};

class TemporaryCapture {
public:
    explicit TemporaryCapture(Bytes content) {
        std::ofstream{path, std::ios::binary}.write(reinterpret_cast<const char*>(content.data()), std::ssize(content));
    }
    TemporaryCapture(const TemporaryCapture&) = delete;
    TemporaryCapture& operator=(const TemporaryCapture&) = delete;
    ~TemporaryCapture() { unlink(path.c_str()); }

    const std::string path = fmt::format("{}rdmascope-{}.capture", testing::TempDir(), getpid());
};

/// Appends frames of about this size, which differ in size, time and bytes.
void add_frames(ByteVector& file, CaptureEncoder& encoder, std::size_t count, std::size_t size = 20,
                LinkType link = LinkType::ethernet) {
    const ByteVector bytes = pattern(size + count + 4);
    for (std::size_t index = 0; index < count; ++index) {
        append(file, encoder.encode({.time = 1'700'000'000s + index * 1'234'567ns,
                                     .link = link,
                                     .bytes = clip(bytes, index, size + index % 4),
                                     .cut_off = index % 3}));
    }
}

ByteVector file_of(FileFormat format, std::size_t frames, std::size_t size = 20, LinkType link = LinkType::ethernet) {
    ByteVector file;
    CaptureEncoder encoder{format};
    add_frames(file, encoder, frames, size, link);
    return file;
}

ByteVector little_endian_words(std::initializer_list<std::uint32_t> words) {
    ByteVector bytes(4 * words.size());
    for (std::size_t at = 0; const std::uint32_t word : words) store_le(MutableBytes{bytes}.subspan(4 * at++, 4), word);
    return bytes;
}

/// All that a reader tells.
struct Contents {
    std::vector<std::tuple<FrameNumber, Time::rep, LinkType, std::uint32_t, std::size_t, std::int64_t>> frames;
    std::string ending;

    void add(std::span<const Frame> batch) {
        for (const Frame& it : batch)
            frames.emplace_back(it.number, it.time.count(), it.link, crc32_of(it.bytes), it.cut_off, it.file_offset);
    }

    bool operator==(const Contents&) const = default;
};

void PrintTo(const Contents& contents, std::ostream* out) {
    *out << contents.frames.size() << " frames, then " << contents.ending;
}

Contents contents_of(const std::function<std::unique_ptr<CaptureReader>()>& open, bool in_blocks = false) try {
    const auto reader = open();
    Contents contents;
    for (FrameBlock block;;) {
        if (in_blocks) reader->read_block(block);
        const std::span<const Frame> batch = in_blocks ? block.frames : reader->next_batch();
        if (batch.empty()) break;
        contents.add(batch);
    }
    const ReadProblem problem = reader->problem().value_or(ReadProblem{});
    contents.ending = fmt::format("{} {} {}", problem.ends_mid_record, problem.cause, reader->foreign_link());
    return contents;
} catch (const CaptureError& error) {
    return {.ending = error.what()};
}

void expect_as_wiretap(Bytes file, std::size_t variant = 0) {
    const TemporaryCapture capture{file};
    const Contents expected = contents_of([&] { return open_with_wiretap(capture.path, capture.path, Reading::once); });
    for (const bool in_blocks : {false, true})
        EXPECT_EQ(contents_of([&] { return open_capture(capture.path); }, in_blocks), expected) << variant;
}

/// Passes a reader on, and lets a test look at each call first.
class WatchedReader final : public CaptureReader {
public:
    WatchedReader(const std::string& path, std::function<void()> watch)
        : reader_{open_with_wiretap(path, path, Reading::once)}, watch_{std::move(watch)} {}

    std::span<const Frame> next_batch() override {
        watch_();
        return reader_->next_batch();
    }
    std::optional<StoredFrame> revisit(std::int64_t /*file_offset*/) override { return std::nullopt; }
    std::optional<double> progress() const override { return reader_->progress(); }

private:
    std::unique_ptr<CaptureReader> reader_;
    std::function<void()> watch_;
};

bool is_read_without_wiretap(Bytes file) {
    const TemporaryCapture capture{file};
    int batches = 0;
    contents_of([&] {
        return open_plain(Descriptor{open(capture.path.c_str(), O_RDONLY | O_CLOEXEC)},
                          std::make_unique<WatchedReader>(capture.path, [&] { ++batches; }));
    });
    return batches == 1;
}

TEST(PlainReader, ReadsOrdinaryFilesItself) {
    for (const FileFormat format : plain_formats) {
        for (const LinkType link :
             {LinkType::ethernet, LinkType::ip, LinkType::linux_cooked, LinkType::linux_cooked2}) {
            const ByteVector file = file_of(format, 200, 4000, link);
            ASSERT_GT(file.size(), 2 * FrameBlock::usual_size);
            expect_as_wiretap(file);
            EXPECT_TRUE(is_read_without_wiretap(file));
            EXPECT_TRUE(is_read_without_wiretap(clip(file, 0, file.size() - 100)));
        }
    }
}

TEST(PlainReader, EndsAsWiretapDoesWhereverTheFileIsCut) {
    for (const FileFormat format : {FileFormat::pcap, FileFormat::pcapng}) {
        const ByteVector file = file_of(format, 70);
        for (std::size_t lost = 0; lost < 60; ++lost) expect_as_wiretap(clip(file, 0, file.size() - lost), lost);
    }
}

TEST(PlainReader, JudgesEveryDamagedByteAsWiretapDoes) {
    const ByteVector packet_with_options =
        little_endian_words({6, 56, 0, 1, 2, 4, 4, 7, 0x10001, 'x', 0x40002, 1, 0, 56});
    const ByteVector statistics = little_endian_words({5, 40, 0, 1, 2, 0x80004, 9, 0, 0, 40});
    for (const FileFormat format : {FileFormat::pcap, FileFormat::pcapng}) {
        ByteVector file = file_of(format, 70);
        if (format == FileFormat::pcapng) {
            append(file, packet_with_options);
            append(file, statistics);
        }
        EXPECT_TRUE(is_read_without_wiretap(file));
        // The file's header, and its last records.
        for (std::size_t at = 0; at < file.size(); at = at == 64 ? file.size() - 150 : at + 1) {
            for (const int change : {0x04, 0xC1}) {
                ByteVector damaged = file;
                damaged[at] ^= static_cast<Byte>(change);
                expect_as_wiretap(damaged, at);
            }
        }
    }
}

TEST(PlainReader, LeavesWhatIsUnusualToWiretap) {
    for (const LinkType link : {LinkType::ip, LinkType::infiniband}) {
        ByteVector late_interface;
        CaptureEncoder encoder{FileFormat::pcapng};
        add_frames(late_interface, encoder, 100);
        add_frames(late_interface, encoder, 100, 20, link);
        expect_as_wiretap(late_interface);
    }

    ByteVector two_sections = file_of(FileFormat::pcapng, 100);
    append(two_sections, file_of(FileFormat::pcapng, 100, 20, LinkType::ip));
    expect_as_wiretap(two_sections);

    ByteVector largest_frame;
    CaptureEncoder encoder{FileFormat::pcap};
    add_frames(largest_frame, encoder, 100);
    add_frames(largest_frame, encoder, 1, FrameBlock::usual_size);
    add_frames(largest_frame, encoder, 10);
    expect_as_wiretap(largest_frame);

    // Nokia's pcap has the usual file header, and four more bytes in each record's.
    ByteVector nokia = to_vector(clip(file_of(FileFormat::pcap, 1), 0, 24));
    for (std::uint32_t index = 0; index < 100; ++index) {
        append(nokia, little_endian_words({1'700'000'000, index, 60, 60, 0}));
        append(nokia, pattern(60, index + 200));
    }
    expect_as_wiretap(nokia);
    EXPECT_FALSE(is_read_without_wiretap(nokia));
}

TEST(PlainReader, SurvivesAFileThatShrinks) {
    const ByteVector file = file_of(FileFormat::pcap, 200, 4000);
    const TemporaryCapture capture{file};
    auto reader = open_capture(capture.path);
    FrameBlock first;
    reader->read_block(first);
    std::filesystem::resize_file(capture.path, file.size() / 2);

    const Contents rest = contents_of([&] { return std::move(reader); });
    EXPECT_EQ(first.frames.size() + rest.frames.size(), 99);
    EXPECT_THAT(rest.ending, says("false", "it shrank"));
}

TEST(PlainReader, NoticesAFileThatIsWrittenAnew) {
    const TemporaryCapture capture{file_of(FileFormat::pcap, 200, 4000)};
    auto reader = open_capture(capture.path);
    FrameBlock first;
    reader->read_block(first);
    const TemporaryCapture at_the_same_path{file_of(FileFormat::pcap, 500, 3000)};
    EXPECT_THAT(contents_of([&] { return std::move(reader); }).ending, says("false", "written anew"));
}

TEST(PlainReader, GivesOffsetsThatCanBeRevisited) {
    for (const FileFormat format : plain_formats) {
        const TemporaryCapture capture{file_of(format, 100)};
        const auto reader = open_capture(capture.path, Reading::with_revisits);
        FrameBlock all;
        reader->read_block(all);
        ASSERT_TRUE(reader->next_batch().empty());
        EXPECT_EQ(reader->revisit(all.frames.at(90).file_offset).value().bytes, to_vector(all.frames[90].bytes));
    }
}

TEST(ReadAhead, GivesTheAnalyserWhatItWouldSeeFrameByFrame) {
    Recording recording;
    for (std::uint32_t psn = 0; psn < 1500; ++psn) {
        recording.from_client(
            send(psn, 4096).with({.may_fragment = psn % 89 == 0, .icrc = psn % 97 == 0 ? 0x1234567U : 0}));
        if (psn % 50 == 0) recording.frame(ByteVector{recording.last_frame()}).frame(pfc(0, 1));
        recording.from_server(ack(psn, psn + 1));
    }
    ByteVector file;
    CaptureEncoder encoder{FileFormat::pcapng};
    for (const Frame& frame : recording.frames()) append(file, encoder.encode(frame));
    const TemporaryCapture capture{file};

    Analysis analysis;
    Analyser analyser{{}, analysis};
    const auto reader = open_capture(capture.path);
    for (ReadAhead ahead{*reader, {}}; const ReadAhead::Batch* batch = ahead.next();) analyser.add(batch->inspected);
    analyser.finish();

    const Analysis expected = recording.analyse();
    EXPECT_GT(expected.findings.size(), 15);
    EXPECT_EQ(analysis.list(), expected.list());
    EXPECT_EQ(analysis.answers, expected.answers);
}

TEST(ReadAhead, ThrowsWhatTheReaderThrowsAfterTheFramesBefore) {
    const TemporaryCapture capture{file_of(FileFormat::pcap, 300, 4100)};
    WatchedReader reader{capture.path, [batches = 0]() mutable {
                             if (++batches == 3) throw CaptureError{"gone"};
                         }};
    ReadAhead ahead{reader, {}};
    EXPECT_EQ(ahead.next()->inspected.frames().front().number, 1);
    EXPECT_EQ(ahead.next()->inspected.frames().back().number, 2 * CaptureReader::batch_size);
    EXPECT_THROW(ahead.next(), CaptureError);
}

}  // namespace
}  // namespace rdmascope::test
