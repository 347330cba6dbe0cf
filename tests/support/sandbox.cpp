#include "sandbox.hpp"

#include <gtest/gtest.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>

namespace tactus::test {

void run_in_child_process(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    ::alarm(60);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), child);
  EXPECT_EQ(status, 0) << "the child failed";
}

void fail_system_call(const char* name, int error) {
  const std::unique_ptr<void, decltype(&::seccomp_release)> filter{::seccomp_init(SCMP_ACT_ALLOW), &::seccomp_release};
  ASSERT_EQ(::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(error), ::seccomp_syscall_resolve_name(name), 0), 0);
  ASSERT_EQ(::seccomp_load(filter.get()), 0);
}

void set_resource_limit(int resource, rlim_t value) {
  rlimit limit{};
  ASSERT_EQ(::getrlimit(resource, &limit), 0);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  ASSERT_EQ(::setrlimit(resource, &limit), 0);
}

void drop_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> empty_sets{};
  ASSERT_EQ(::syscall(SYS_capset, &header, empty_sets.data()), 0);
}

}  // namespace tactus::test
