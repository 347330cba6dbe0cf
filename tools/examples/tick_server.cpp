// A 60 Hz game loop over UDP, whose players are sessions that expire.
//
//   tick-server --listen 127.0.0.1:7001
//   echo right | nc -u 127.0.0.1 7001
//
// A client sends one command per datagram, in any letter case. All but the last start a session, or keep it alive:
//
//   join                           changes nothing else
//   left, right, up, down, stop    sets the player's direction; it moves one step per tick
//   leave                          ends the session
//
// Each session is sent one line per tick, until it ends or the client has been silent for --session-timeout:
//
//   tick 361 players 2 at -14 0    the tick's number, the players in the room, and this player's x and y
//   bye                            the server is stopping
//
// With --threads N there are N rooms on the one port, each on its own reactor, and the kernel distributes the players.
//
// A source address can be spoofed. To limit amplification, a datagram causes at most one session's ticks, a room has
// at most --max-sessions sessions, and an unknown command or a join to a full room gets no reply.
// A game for the public Internet would also have each client echo a token before it is sent any ticks.

#include <array>
#include <cctype>
#include <cstdint>
#include <format>
#include <list>
#include <optional>
#include <stdexcept>

#include <tactus/net/udp_sessions.hpp>
#include <tactus/net/udp_socket.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_thread.hpp>
#include <tactus/reactor/signal_watcher.hpp>

#include "service.hpp"

namespace {

using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 60>>;

struct Vector {
  std::int64_t x = 0;
  std::int64_t y = 0;
};

struct Player {
  Vector position;
  Vector direction;
};

std::string normalize_command(tactus::Bytes bytes) {
  std::string command;
  for (const unsigned char c : bytes) {
    if (std::isspace(c) == 0) command += static_cast<char>(std::tolower(c));
  }
  return command;
}

std::optional<Vector> parse_direction(std::string_view command) {
  if (command == "left") return Vector{-1, 0};
  if (command == "right") return Vector{1, 0};
  if (command == "up") return Vector{0, 1};
  if (command == "down") return Vector{0, -1};
  if (command == "stop") return Vector{0, 0};
  return std::nullopt;
}

/// A socket, its players and their tick timer.
class Room {
 public:
  Room(tactus::Reactor& reactor, const tactus::UdpOptions& udp, const tactus::SessionOptions& sessions)
      : socket_{reactor, udp, [this](const tactus::Datagram& datagram) { handle_datagram(datagram); }},
        players_{reactor, sessions},
        timers_{reactor},
        tick_timer_{timers_.every(Ticks{1}, [this](const tactus::Tick& tick) { run_tick(tick); })} {}

  /// The socket's destructor flushes the queued datagrams.
  ~Room() {
    players_.for_each([this](const tactus::UdpPeer& peer, const Player& /*player*/) { socket_.send(peer, "bye\n"); });
  }

  [[nodiscard]] tactus::UdpSocket& get_socket() noexcept { return socket_; }

 private:
  void handle_datagram(const tactus::Datagram& datagram) {
    if (datagram.truncated()) return;
    const std::string command = normalize_command(datagram.bytes);
    if (command == "leave") players_.erase(datagram.peer);
    const std::optional<Vector> direction = parse_direction(command);
    if (!direction && command != "join") return;
    Player* player = players_.touch(datagram.peer);
    if (player != nullptr && direction) player->direction = *direction;
  }

  void run_tick(const tactus::Tick& tick) {
    // After a stall the game catches up in one step, and sends no burst.
    const auto steps = static_cast<std::int64_t>(1 + tick.missed);
    players_.for_each([&](const tactus::UdpPeer& peer, Player& player) {
      Vector& position = player.position;
      position = {position.x + player.direction.x * steps, position.y + player.direction.y * steps};
      std::array<char, 128> line{};
      char* end = std::format_to(line.data(), "tick {} players {} at {} {}\n", tick.index, players_.size(), position.x,
                                 position.y);
      socket_.send(peer, {line.data(), end});
    });
  }

  tactus::UdpSocket socket_;
  tactus::UdpSessions<Player> players_;
  tactus::TimerGroup timers_;
  tactus::Timer tick_timer_;
};

/// A room that is created, run and destroyed on its own thread.
class RoomThread {
 public:
  RoomThread(const tactus::UdpOptions& udp, const tactus::SessionOptions& sessions) {
    const auto create_room = [&](tactus::Reactor& reactor) { room_.emplace(reactor, udp, sessions); };
    tactus::post_with_future(thread_.remote(), create_room).get();
  }

  ~RoomThread() {
    thread_.remote().post([this] { room_.reset(); });
  }

 private:
  std::optional<Room> room_;
  tactus::ReactorThread thread_;
};

}  // namespace

int main(int argc, char** argv) {
  examples::CommandLine command_line{"tick-server", "A 60 Hz game loop over UDP. Send it \"join\"."};
  tactus::UdpOptions udp{.listen = "127.0.0.1:7001", .max_datagram = 64};
  tactus::SessionOptions sessions{.idle_timeout = 5s, .max_sessions = 1024};
  std::size_t thread_count = 1;
  examples::add_listen_flag(command_line, udp.listen);
  examples::add_threads_flag(command_line, thread_count);
  command_line.add_duration("--session-timeout", sessions.idle_timeout, "End a session that is silent for this long");
  command_line.add_count("--max-sessions", sessions.max_sessions, {1, 65536},
                         "The maximum number of players in a room");

  return command_line.run(argc, argv, [&] {
    if (sessions.idle_timeout == 0s || sessions.idle_timeout == tactus::never) {
      throw std::invalid_argument{"--session-timeout: the value must not be 0 or never (write it like 5s)"};
    }
    tactus::Reactor reactor;
    const tactus::SignalWatcher on_stop{reactor, {SIGINT, SIGTERM}, [&reactor](int /*signal*/) { reactor.stop(); }};
    Room room{reactor, udp, sessions};

    // SO_REUSEPORT is set only after the first bind, so that a second server on the same port still fails.
    if (thread_count > 1) room.get_socket().set_option(SOL_SOCKET, SO_REUSEPORT, 1);
    udp.listen = room.get_socket().address().to_string();
    udp.reuse_port = true;
    std::list<RoomThread> other_rooms;
    while (1 + other_rooms.size() < thread_count) other_rooms.emplace_back(udp, sessions);

    examples::print_listening_line(room.get_socket().address(), reactor);
    reactor.run();
  });
}
