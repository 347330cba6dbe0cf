#include <gmock/gmock.h>

#include <string_view>

#include "ring_shim.hpp"

namespace tactus::test {
namespace {

/// Fails a run with --expect-fallback that never executed the fallback for Linux 6.1.
class FallbackCheck : public testing::Environment {
  void TearDown() override {
    // Every test is skipped where io_uring is unavailable.
    if (testing::UnitTest::GetInstance()->successful_test_count() == 0) return;
    EXPECT_GT(count_rejected_receives(), 0U) << "TACTUS_TEST_KERNEL=6.1 is not set, or had no effect";
  }
};

}  // namespace
}  // namespace tactus::test

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (argc > 1 && std::string_view{argv[1]} == "--expect-fallback") {
    testing::AddGlobalTestEnvironment(new tactus::test::FallbackCheck);
  }
  return RUN_ALL_TESTS();
}
