#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <stdexcept>
#include <vector>

#include <tactus/net/framing.hpp>

namespace tactus::test {
namespace {

using Status = Framing::Scan::Status;

/// Scans `stream` in chunks of the sizes that `get_chunk_size` returns. It stops at the first oversized frame.
std::vector<std::string> scan_frames(const Framing& framing, Bytes stream,
                                     const std::function<std::size_t()>& get_chunk_size) {
  std::vector<std::string> frames;
  std::size_t received_size = 0;
  std::size_t searched = 0;
  for (;;) {
    const Framing::Scan scan = framing.scan(stream.substr(0, received_size), std::exchange(searched, 0));
    if (scan.status == Status::complete) {
      frames.emplace_back(scan.frame);
      stream.remove_prefix(scan.size);
      received_size -= scan.size;
      continue;
    }
    if (scan.status == Status::too_large) frames.emplace_back("too large");
    if (scan.status == Status::too_large || received_size == stream.size()) return frames;
    searched = scan.size;
    received_size = std::min(stream.size(), received_size + get_chunk_size());
  }
}

std::vector<std::string> scan_frames(const Framing& framing, Bytes stream) {
  return scan_frames(framing, stream, [&] { return stream.size(); });
}

using Frames = std::vector<std::string>;

TEST(FramingTest, LinesEndInLfOrCrlf) {
  EXPECT_EQ(scan_frames(Framing::lines(), "a\nb\r\n\n\r\nc\rd\r\r\nrest"), (Frames{"a", "b", "", "", "c\rd\r"}));
}

TEST(FramingTest, MaxSizeExcludesTheDelimiterAndPrefix) {
  using namespace std::string_view_literals;
  EXPECT_EQ(scan_frames(Framing::lines(3), "abc\r\nabc\r"), Frames{"abc"});
  EXPECT_EQ(scan_frames(Framing::lines(3), "abcd"), Frames{"too large"});
  EXPECT_EQ(scan_frames(Framing::delimited("<>", 3), "abc<>abc<"), Frames{"abc"});
  EXPECT_EQ(scan_frames(Framing::delimited("<>", 3), "abcd<>"), Frames{"too large"});
  EXPECT_EQ(scan_frames(Framing::length_prefixed(2, 3), "\0\3abc\0\0\0\4"sv), (Frames{"abc", "", "too large"}));
}

TEST(FramingTest, RejectsAHugeLengthWithoutOverflow) {
  EXPECT_EQ(scan_frames(Framing::length_prefixed(8, SIZE_MAX), std::string(12, '\xff')), Frames{"too large"});
}

TEST(FramingTest, RejectsAnInvalidDelimiterSizeOrPrefixWidth) {
  EXPECT_THROW(static_cast<void>(Framing::delimited("")), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(Framing::delimited(std::string(17, 'x'))), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(Framing::length_prefixed(0)), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(Framing::length_prefixed(9)), std::invalid_argument);
}

TEST(FramingTest, AnySplitOfTheStreamGivesTheSameFrames) {
  // Small alphabets, so that delimiters, partial matches and oversized frames are all common.
  const std::vector<std::pair<Framing, std::string>> cases{{Framing::lines(8), "a\r\n"},
                                                           {Framing::delimited("aab", 20), "ab"},
                                                           {Framing::delimited("aba", 20), "ab"},
                                                           {Framing::length_prefixed(1, 9), "\1\2\3\3\5\7\11\12"},
                                                           {Framing::length_prefixed(2, 256), {"\0\0\0\1", 4}}};
  std::size_t frame_count = 0;
  for (unsigned seed = 1; seed <= 1000; ++seed) {
    std::mt19937 random{seed};
    const auto& [framing, alphabet] = cases[seed % cases.size()];
    std::string stream(300, ' ');
    for (char& byte : stream) byte = alphabet[random() % alphabet.size()];
    const Frames expected = scan_frames(framing, stream);
    ASSERT_EQ(scan_frames(framing, stream, [] { return 1; }), expected) << "seed " << seed;
    ASSERT_EQ(scan_frames(framing, stream, [&] { return 1 + random() % 12; }), expected) << "seed " << seed;
    frame_count += expected.size();
  }
  EXPECT_GT(frame_count, 5000U);
}

}  // namespace
}  // namespace tactus::test
