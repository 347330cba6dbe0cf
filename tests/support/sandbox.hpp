#pragma once

#include <sys/resource.h>

#include <functional>

// Restrictions of the process. Most are irreversible, so apply them inside `run_in_child_process`.
namespace tactus::test {

/// Runs `body` in a forked child, and fails the test if an expectation fails there, or if it throws, crashes or runs
/// for 60 s. The child has only the calling thread, and must create its own reactors.
void run_in_child_process(const std::function<void()>& body);

/// Makes the system call `name` fail with `error`, on this thread and on those that it starts from now on.
void fail_system_call(const char* name, int error);

/// Sets a soft limit, such as RLIMIT_NOFILE.
void set_resource_limit(int resource, rlim_t value);

/// Drops this thread's capabilities, so that resource limits also apply to root.
void drop_capabilities();

}  // namespace tactus::test
