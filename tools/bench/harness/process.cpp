#include "harness/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "harness/job.hpp"

namespace bench {
namespace {

constexpr unsigned timeout_seconds = 300;

std::vector<int> get_allowed_cpus() {
  cpu_set_t set;
  check_syscall(::sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

[[noreturn]] void exec_command(Command command, int output) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::alarm(timeout_seconds);
  ::dup2(output, STDOUT_FILENO);
  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  ::execv(arguments.front(), arguments.data());
  std::perror(arguments.front());
  ::_exit(127);
}

}  // namespace

void pin_thread(Core core) {
  static const std::vector<int> cpus = get_allowed_cpus();  // The mask before the first call restricts it.
  cpu_set_t set{};
  CPU_SET(core == Core::subject ? cpus.back() : cpus.front(), &set);
  check_syscall(::sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
}

Process::Process(const Command& command, std::optional<Core> core) {
  std::array<int, 2> pipe_fds{};
  check_syscall(::pipe2(pipe_fds.data(), O_CLOEXEC), "pipe2");
  output_ = tactus::Descriptor{pipe_fds[0]};
  const tactus::Descriptor input{pipe_fds[1]};
  pid_ = check_syscall(::fork(), "fork");
  if (pid_ != 0) return;
  if (core) pin_thread(*core);
  exec_command(command, input.get());
}

Process::~Process() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::string Process::wait_for_output() {
  std::string text;
  std::array<char, 4096> chunk{};
  while (const int size = check_syscall(::read(output_.get(), chunk.data(), chunk.size()), "read")) {
    text.append(chunk.data(), size);
  }
  int status = 0;
  check_syscall(::waitpid(std::exchange(pid_, 0), &status, 0), "waitpid");
  if (WIFSIGNALED(status)) throw std::runtime_error{"killed by signal " + std::to_string(WTERMSIG(status))};
  if (status != 0) throw std::runtime_error{"exit status " + std::to_string(WEXITSTATUS(status))};
  return text;
}

}  // namespace bench
