#include "settings.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "system_info.hpp"

namespace tactus::stress {
namespace {

TEST(ParseCountTest, AcceptsSeparatorsSuffixesAndExponents) {
  for (const char* text :
       {"1000000", "1_000_000", "1,000,000", "1 000 000", "1M", "1m", " 1 M\r\n", "1000k", "1e6", "0.001G", "1.0M"}) {
    EXPECT_EQ(parse_count(text), 1'000'000) << text;
  }
  EXPECT_EQ(parse_count("0"), 0);
  EXPECT_EQ(parse_count("010"), 10);
  EXPECT_EQ(parse_count("1.1K"), 1100);
  EXPECT_EQ(parse_count("18446744073709551615"), UINT64_MAX);
}

TEST(ParseCountTest, NamesTheCauseOfAnError) {
  const std::map<std::string, std::string> causes{
      {"", "not a number"},  {"lots", "not a number"},  {".", "not a number"},
      {"-1", "negative"},    {"1.5", "not an integer"}, {"1.0001k", "not an integer"},
      {"1,5M", "thousands"}, {"10x", "only k, M or G"}, {"1e", "only k, M or"},
      {"1e30", "too large"}, {"1MM", "only k, M or"},   {"18446744073709551616", "too large"},
  };
  for (const auto& [text, cause] : causes) {
    try {
      ADD_FAILURE() << text << " was read as " << parse_count(text);
    } catch (const std::invalid_argument& error) {
      EXPECT_NE(std::string_view{error.what()}.find(cause), std::string_view::npos) << text << ": " << error.what();
    }
  }
}

TEST(SystemInfoTest, ReturnsTheLowestCgroupLimitOfEitherVersion) {
  const std::filesystem::path root = testing::TempDir() + "tactus-cgroup-" + std::to_string(::getpid());
  const auto write_file = [&](const std::string& file, const std::string& text) {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream{root / file} << text;
  };
  write_file("proc/self/cgroup", "0::/a/b\n");
  write_file("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(get_cgroup_memory_limit(root), std::nullopt);
  write_file("sys/fs/cgroup/a/memory.max", "5000\n");
  write_file("sys/fs/cgroup/memory.max", "7000\n");
  EXPECT_EQ(get_cgroup_memory_limit(root), 5000);
  write_file("proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/docker/unseen\n");
  write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(get_cgroup_memory_limit(root), 3000);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tactus::stress
