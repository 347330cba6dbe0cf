#include <unistd.h>

#include <cstdlib>

#include "net/tls/tls_server_fixture.hpp"

namespace tactus::test {
namespace {

/// Exits through the exit handlers, after registering one that runs later than any that OpenSSL registers afterwards.
[[noreturn]] void use_tls_during_exit(Backend backend) {
  static std::optional<Reactor> reactor;
  static const auto create_client = [] {
    const ClientOptions options{.connect = "127.0.0.1:1", .tls = TlsClientOptions{.insecure_skip_verify = true}};
    const TcpClient client{*reactor, options, [](Connection) {}};
  };
  static_cast<void>(std::atexit([] {
    create_client();
    ::_exit(EXIT_SUCCESS);
  }));
  static_cast<void>(CertificateAuthority{});  // The program uses OpenSSL itself before tactus does.
  reactor.emplace(ReactorOptions{.backend = backend});
  create_client();
  std::exit(EXIT_FAILURE);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
}

using TlsExitTest = BackendTest;
TEST_ON_BOTH_BACKENDS(TlsExitTest);

// A thread that a static destructor joins runs at the same stage of exit as this handler.
TEST_P(TlsExitTest, TlsStillWorksWhileTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, in which OpenSSL has not been used.
  EXPECT_EXIT(use_tls_during_exit(GetParam()), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace
}  // namespace tactus::test
