net_public = include_directories('include')

net_sources = files(
  'src/address/address.cpp',
  'src/address/endpoint.cpp',
  'src/buffer/buffer_pool.cpp',
  'src/buffer/input_buffer.cpp',
  'src/buffer/memory_account.cpp',
  'src/buffer/send_queue.cpp',
  'src/client/backoff.cpp',
  'src/client/connect.cpp',
  'src/client/connection_pool.cpp',
  'src/client/connector.cpp',
  'src/client/retry.cpp',
  'src/client/tcp_client.cpp',
  'src/connection/awaitables.cpp',
  'src/connection/callback_observer.cpp',
  'src/connection/close_event.cpp',
  'src/connection/close_record.cpp',
  'src/connection/connection.cpp',
  'src/connection/connection_core.cpp',
  'src/connection/connection_ending.cpp',
  'src/connection/connection_input.cpp',
  'src/connection/connection_output.cpp',
  'src/connection/connection_set.cpp',
  'src/connection/connection_settings.cpp',
  'src/connection/connection_table.cpp',
  'src/connection/exit_drain.cpp',
  'src/connection/framing.cpp',
  'src/connection/input.cpp',
  'src/connection/lifecycle.cpp',
  'src/connection/network.cpp',
  'src/connection/relay.cpp',
  'src/connection/remote_call.cpp',
  'src/connection/remote_connection.cpp',
  'src/connection/reply_tracker.cpp',
  'src/connection/task_observer.cpp',
  'src/connection/timeout_tracker.cpp',
  'src/dns/resolver.cpp',
  'src/dns/threaded_resolver.cpp',
  'src/server/acceptor.cpp',
  'src/server/handler_tasks.cpp',
  'src/server/memory_limiter.cpp',
  'src/server/server_shard.cpp',
  'src/server/shard_handle.cpp',
  'src/server/tcp_listener.cpp',
  'src/server/tcp_server.cpp',
  'src/tls/tls_layer.cpp',
  'src/transport/socket.cpp',
  'src/transport/socket_transport.cpp',
  'src/udp/datagram_header.cpp',
  'src/udp/datagram_queue.cpp',
  'src/udp/error_queue.cpp',
  'src/udp/receive_barrier.cpp',
  'src/udp/udp_sessions.cpp',
  'src/udp/udp_socket.cpp',
)

if openssl.found()
  net_sources += files(
    'src/tls/client_context.cpp',
    'src/tls/context_settings.cpp',
    'src/tls/openssl_errors.cpp',
    'src/tls/openssl_session.cpp',
    'src/tls/server_context.cpp',
    'src/tls/session_tickets.cpp',
    'src/tls/trust_store.cpp',
  )
else
  net_sources += files('src/tls/tls_absent.cpp')
endif

net_layer = static_library(
  'tactus-net',
  net_sources,
  include_directories: [net_public, include_directories('src'), timers_public, reactor_internal],
  dependencies: [threads, openssl],
  cpp_args: layer_args,
  override_options: layer_options,
)

# An object file of its own, so that a program that does not use it links none of it.
simulation_layer = static_library(
  'tactus-simulation',
  files(
    'src/simulation/host.cpp',
    'src/simulation/kernel.cpp',
    'src/simulation/kernel_sockets.cpp',
    'src/simulation/network_model.cpp',
    'src/simulation/seed_runner.cpp',
    'src/simulation/simulated_backend.cpp',
    'src/simulation/simulation.cpp',
    'src/simulation/tcp_protocol.cpp',
    'src/simulation/tcp_socket.cpp',
    'src/simulation/world.cpp',
  ),
  include_directories: [net_public, include_directories('src'), timers_public, reactor_internal],
  cpp_args: layer_args,
  override_options: layer_options,
)

install_subdir('include/tactus', install_dir: get_option('includedir'))
