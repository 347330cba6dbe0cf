// A user's program, built from outside the checkout: an echo server that checks itself with a client.

#include <print>
#include <string>

#include <tactus/net/tcp_client.hpp>
#include <tactus/net/tcp_server.hpp>

int main() {
  tactus::Reactor reactor;
  tactus::TcpServer server{reactor, {.listen = "127.0.0.1:0", .idle_timeout = 30s}, [](tactus::Connection peer) {
                             peer.on_data([peer](tactus::Bytes bytes) { peer.send(bytes); });
                           }};

  std::string reply;
  tactus::TcpClient client{reactor, {.connect = server.address().to_string()}, [&](tactus::Connection peer) {
                             peer.send("hello\n");
                             peer.on_frame(tactus::Framing::lines(), [&](tactus::Bytes line) {
                               reply = line;
                               reactor.stop();
                             });
                           }};
  tactus::TimerGroup timers{reactor};
  const tactus::Timer timeout = timers.after(20s, [&] { reactor.stop(); });
  reactor.run();

  std::println("the server replied \"{}\"", reply);
  return reply == "hello" ? 0 : 1;
}
