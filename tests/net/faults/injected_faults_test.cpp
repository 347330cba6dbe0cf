// Faults injected from outside the library. Each ends in recovery or in one clear error, and leaks nothing.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "net/faults/echo_server.hpp"
#include "support/ring_shim.hpp"
#include "support/sandbox.hpp"

namespace tactus::test {
namespace {

class FaultTest : public BackendTest {
 protected:
  FaultTest() { warm_up(); }

  const std::string data = make_random_bytes(mebibyte);
};
TEST_ON_BOTH_BACKENDS(FaultTest);

TEST_P(FaultTest, ShortWritesLoseNothing) {
  for (const std::string& address : {std::string{"127.0.0.1:0"}, make_unique_unix_address()}) {
    expect_no_leak([&] {
      EchoServer service{{.backend = GetParam()}, address};
      // TCP sends little more than a segment for each delayed acknowledgement unless the peer's window is small too.
      RawPeer client{service.server.address(), 4096};
      ASSERT_TRUE(service.poll_until([&] { return service.peer.is_open(); }));
      service.peer.set_option(SOL_SOCKET, SO_SNDBUF, 4096);
      for (std::size_t offset = 0, size = 1; offset < data.size(); offset += size, size = size * 7 % 9973) {
        const std::string part = data.substr(offset, size);
        size % 2 == 0 ? service.peer.send(part) : service.peer.send(Payload{part});
      }
      service.peer.close();
      ASSERT_TRUE(service.poll_until([&] { return client.has_ended(); }));
      EXPECT_TRUE(client.received == data);
    });
  }
}

TEST_P(FaultTest, FrequentSignalsLoseNothing) {
  static std::atomic<int> signal_count;
  signal_count = 0;
  struct sigaction counting{};  // Without SA_RESTART.
  struct sigaction previous_action{};
  counting.sa_handler = [](int) { ++signal_count; };
  ASSERT_EQ(::sigaction(SIGUSR1, &counting, &previous_action), 0);
  expect_no_leak([&] {
    EchoServer service{{.backend = GetParam()}};
    std::jthread clients{
        [&, reactor_thread = ::pthread_self(), address = service.server.address(), remote = service.reactor.remote()] {
          const TimePoint deadline = std::chrono::steady_clock::now() + wait_timeout;
          const auto is_before_deadline = [&] { return std::chrono::steady_clock::now() < deadline; };
          for (int round = 0; (round < 5 || signal_count < 200) && is_before_deadline(); ++round) {
            RawPeer client{address, 64 * kibibyte};
            for (std::size_t sent = 0; client.receive().size() < data.size() && is_before_deadline();) {
              ::pthread_kill(reactor_thread, SIGUSR1);
              sent += client.send(Bytes{data}.substr(sent, 16 * kibibyte));
              std::this_thread::sleep_for(10us);
            }
            EXPECT_TRUE(client.received == data);
          }
          remote.stop();
        }};
    service.reactor.run();
    clients.join();
    EXPECT_EQ(service.error_count, 0) << service.get_last_error_message();
  });
  EXPECT_GE(signal_count, 200);
  ::sigaction(SIGUSR1, &previous_action, nullptr);
}

/// UBSan opens descriptors the first time that it checks a type.
void prime_ubsan_types(Backend backend) {
  const EchoServer complete{{.backend = backend}};
  try {
    const EchoServer failed{{.backend = backend}, "fd:-1"};
  } catch (const std::system_error& error) {
    EXPECT_NE(error.code(), std::errc::too_many_files_open);
  }
}

TEST_P(FaultTest, SetupWithTooFewDescriptorsNamesTheLimit) {
  int failure_count = 0;
  bool succeeded = false;
  prime_ubsan_types(GetParam());
  for (int limit = Descriptor{::dup(STDERR_FILENO)}.get(); !succeeded && failure_count < 20; ++limit) {
    expect_no_leak([&] {
      set_resource_limit(RLIMIT_NOFILE, limit);
      try {
        const EchoServer service{{.backend = GetParam()}};
        succeeded = true;
      } catch (const std::system_error& error) {
        set_resource_limit(RLIMIT_NOFILE, 4096);
        ++failure_count;
        EXPECT_EQ(error.code(), std::errc::too_many_files_open);
        EXPECT_TRUE(contains_text(error.what(), "ulimit -n"));
      }
      set_resource_limit(RLIMIT_NOFILE, 4096);
    });
  }
  EXPECT_TRUE(succeeded);
  EXPECT_GE(failure_count, 3);
}

TEST_P(FaultTest, EachSystemCallOfTheSetUpCanRunOutOfMemory) {
  for (const char* call : {"timerfd_create", "socket", "setsockopt", "bind", "listen"}) {
    run_in_child_process([&] {
      fail_system_call(call, ENOMEM);
      expect_no_leak([&] {
        const std::string message = get_thrown_message<std::system_error>([&] { EchoServer{{.backend = GetParam()}}; });
        EXPECT_TRUE(contains_text(message, call));
        EXPECT_TRUE(contains_text(message, "Cannot allocate memory"));
      });
    });
  }
}

TEST_P(FaultTest, EachAllocationOfTheSetUpCanFail) {
  bool failed = true;
  for (std::size_t nth = 1; failed && !HasFailure(); ++nth) {
    expect_no_leak([&] {
      const FailingAllocation failing{nth};
      try {
        const EchoServer service{{.backend = GetParam(), .read_buffers = 4, .ring_entries = 8}};
      } catch (const std::bad_alloc&) {
        EXPECT_TRUE(failing.has_failed());
      }
      failed = failing.has_failed();
    });
    EXPECT_TRUE(failed || nth > 10);
  }
}

/// Serves `client` through framed input, backed-up output and a close. Returns whether the echo was complete.
bool serve_one_connection(EchoServer& service, RawPeer& client, Bytes lines) {
  EXPECT_TRUE(service.poll_until([&] { return service.peer.is_open() || client.has_ended() || client.was_reset(); }));
  try {
    const Connection peer = service.peer;
    peer.on_frame(Framing::lines(mebibyte), [peer](Bytes line) { peer.send(Framing::lines(mebibyte), line); });
  } catch (const std::bad_alloc&) {
    ++service.error_count;
  }
  const bool complete = service.echoes(client, lines);
  client.close();
  EXPECT_TRUE(service.poll_until([&] { return service.server.stats().active == 0; }));
  return complete;
}

TEST_P(FaultTest, EachAllocationInAConnectionLifetimeCanFail) {
  const std::string lines = "short\n" + std::string(400 * kibibyte, 'x') + "\nlast\n";
  bool failed = true;
  for (std::size_t nth = 1; failed && !HasFailure(); ++nth) {
    SCOPED_TRACE("allocation " + std::to_string(nth));
    expect_no_leak([&] {
      EchoServer service{{.backend = GetParam(), .read_buffers = 4, .ring_entries = 8}, make_unique_unix_address()};
      RawPeer client{service.server.address()};
      client.received.reserve(lines.size());
      bool complete = false;
      {
        const FailingAllocation failing{nth};
        complete = serve_one_connection(service, client, lines);
        failed = failing.has_failed();
      }
      const bool reported_failure = service.close_count == 1 && !service.last_close.clean();
      EXPECT_TRUE(complete || (failed && (reported_failure || service.error_count == 1)));
      EXPECT_LE(service.error_count, 1);
      EXPECT_LE(service.close_count, 1);
      RawPeer next{service.server.address()};
      EXPECT_TRUE(service.echoes(next, "recovered"));
    });
    EXPECT_TRUE(failed || nth > 10);
  }
}

// The clients use `write`, which the seccomp filters allow.
class KernelMemoryTest : public BackendTest {
 protected:
  KernelMemoryTest() { warm_up(); }

  /// Runs `scenario` in a child for each error, with a manual clock and a client that is not yet accepted.
  /// `call` fails on epoll and `operation` on io_uring. io_uring also accepts, and sometimes sends, by system call.
  void run_with_failure(const char* call, RingOperation operation,
                        const std::function<void(EchoServer&, RawPeer&, ManualClock&)>& scenario) {
    for (const int injected_error : {ENOMEM, ENOBUFS}) {
      error = injected_error;
      SCOPED_TRACE(std::system_category().message(error));
      run_in_child_process([&] {
        expect_no_leak([&] {
          ManualClock clock;
          EchoServer service{{.backend = GetParam(), .clock = &clock}};
          RawPeer client{service.server.address()};
          ASSERT_EQ(::write(client.fd(), "ping", 4), 4);
          if (is_epoll() || operation != RingOperation::receive) fail_system_call(call, error);
          if (!is_epoll()) fail_ring_operation(operation, error);
          scenario(service, client, clock);
        });
      });
    }
  }

  static bool is_epoll() { return GetParam() == Backend::epoll; }

  int error = 0;
};
TEST_ON_BOTH_BACKENDS(KernelMemoryTest);

TEST_P(KernelMemoryTest, FailingAcceptPausesAndIsReportedOnce) {
  run_with_failure("accept4", RingOperation::none, [](EchoServer& service, RawPeer&, ManualClock& clock) {
    ASSERT_TRUE(service.poll_until([&] { return service.error_count > 0; }));
    for (int step = 0; step < 100; ++step) clock.advance(10ms);
    EXPECT_LE(service.server.stats().accept_failures, 11U);
    EXPECT_GE(service.server.stats().accept_failures, 9U);
    EXPECT_EQ(service.error_count, 1);
    EXPECT_TRUE(contains_text(service.get_last_error_message(), "accept on 127.0.0.1"));
  });
}

TEST_P(KernelMemoryTest, AFailingReadOrRegistrationEndsTheConnectionWithTheError) {
  for (const char* call : {"recvfrom", "epoll_ctl"}) {
    run_with_failure(call, RingOperation::receive, [&](EchoServer& service, RawPeer& client, ManualClock&) {
      if (!is_epoll() && error == ENOBUFS) {
        // From a ring this means that the buffers ran out, so the read is tried again.
        for (int iteration = 0; iteration < 20; ++iteration) service.reactor.poll();
        EXPECT_TRUE(service.peer.is_open() && service.peer.bytes_received() == 0);
        fail_ring_operation(RingOperation::none);
        EXPECT_TRUE(service.poll_until([&] { return client.receive() == "ping"; }));
        return;
      }
      ASSERT_TRUE(service.poll_until([&] { return service.close_count > 0; }));
      EXPECT_EQ(service.last_close.reason, CloseReason::failed);
      EXPECT_EQ(service.last_close.error.value(), error);
      EXPECT_EQ(service.error_count, 0);
    });
  }
}

TEST_P(KernelMemoryTest, FailingWriteIsRetriedAfterADelay) {
  run_with_failure("sendto", RingOperation::send, [](EchoServer& service, RawPeer& client, ManualClock& clock) {
    ASSERT_TRUE(service.poll_until([&] { return service.peer.queued() > 0; }));
    service.reactor.poll();
    // With a second segment the write is a sendmsg, which is not filtered.
    service.peer.send(Payload{std::string(1000, '!')});
    for (int iteration = 0; iteration < 20; ++iteration) service.reactor.poll();
    EXPECT_EQ(service.peer.bytes_sent(), 0U);
    clock.advance(10ms);
    EXPECT_TRUE(service.poll_until([&] { return client.receive() == "ping" + std::string(1000, '!'); }));
  });
}

TEST_P(KernelMemoryTest, AWriteThatAlwaysFailsTimesOut) {
  run_with_failure("sendto", RingOperation::send, [](EchoServer& service, RawPeer&, ManualClock& clock) {
    ASSERT_TRUE(service.poll_until([&] { return service.peer.queued() > 0; }));
    clock.advance(60s - 1ns);
    EXPECT_EQ(service.close_count, 0);
    clock.advance(1ns);
    EXPECT_EQ(service.last_close.reason, CloseReason::write_timeout);
    EXPECT_EQ(service.last_close.unsent, 4U);
  });
}

class RingFaultTest : public FaultTest {
 protected:
  ~RingFaultTest() override { fail_ring_enter(0, 0); }
};
INSTANTIATE_TEST_SUITE_P(, RingFaultTest, testing::Values(Backend::io_uring), testing::PrintToStringParamName());

TEST_P(RingFaultTest, TransientSubmissionFailureLosesNothing) {
  for (const int error : {EINTR, EAGAIN, EBUSY, ENOMEM}) {
    expect_no_leak([&] {
      EchoServer service{{.backend = GetParam()}};
      RawPeer client{service.server.address()};
      std::size_t sent = 0;
      int iteration_count = 0;
      EXPECT_TRUE(service.poll_until([&] {
        if (++iteration_count % 4 == 0) fail_ring_enter(2, error);
        sent += client.send(Bytes{data}.substr(sent, 16 * kibibyte));
        return client.receive().size() >= data.size();
      }));
      fail_ring_enter(0, 0);
      EXPECT_TRUE(client.received == data);
      EXPECT_EQ(service.error_count, 0);
    });
  }
}

TEST_P(RingFaultTest, ASubmissionThatAlwaysFailsThrowsAndNamesTheCall) {
  expect_no_leak([&] {
    EchoServer service{{.backend = GetParam()}};
    fail_ring_enter(1'000'000, ENOMEM);
    EXPECT_TRUE(
        contains_text(get_thrown_message<std::system_error>([&] { service.reactor.poll(); }), "io_uring_enter"));
  });
}

TEST_P(RingFaultTest, RejectedReceiveLimitIsNotRequestedAgain) {
  const std::size_t before = count_rejected_receives();
  EchoServer service{{.backend = GetParam()}};
  for (int i = 0; i < 3; ++i) {
    RawPeer client{service.server.address()};
    EXPECT_TRUE(service.echoes(client, "ping"));
  }
  EXPECT_LE(count_rejected_receives() - before, 1U);
}

}  // namespace
}  // namespace tactus::test
