test_programs += {
  'net': {
    'sources': files(
      'connection/close_test.cpp',
      'connection/destruction_test.cpp',
      'connection/handle_test.cpp',
      'connection/input_test.cpp',
      'connection/multishot_receive_test.cpp',
      'connection/output_test.cpp',
      'connection/timeout_test.cpp',
      'server/accept_test.cpp',
      'server/listen_test.cpp',
      'server/server_test.cpp',
      'server_fixture.cpp',
      'address/address_test.cpp',
      'connection/framing_test.cpp',
      'connection/values_test.cpp',
    ),
  },
  'net-tasks': {
    'sources': files(
      'client/connection_pool_test.cpp',
      'client/retry_test.cpp',
      'connection/task_close_test.cpp',
      'connection/task_io_test.cpp',
      'connection/task_lifetime_test.cpp',
      'connection/task_parser_test.cpp',
      'server/handler_task_test.cpp',
      'server/listener_test.cpp',
      'udp/udp_task_test.cpp',
    ),
  },
  'net-threads': {'sources': files('server/pool_test.cpp')},
  'faults': {
    'sources': files(
      'faults/injected_faults_test.cpp',
      'faults/limits_test.cpp',
      'faults/model_test.cpp',
      'faults/race_test.cpp',
      'server_fixture.cpp',
    ),
  },
}

# These run on every combination of back end, client or server, plain or TLS, and callback or task.
delivery_sources = files(
  'connection/acknowledgement_test.cpp',
  'connection/backpressure_test.cpp',
  'connection/delivery_model_test.cpp',
  'connection/exit_test.cpp',
  'connection/late_reply_test.cpp',
  'connection/remote_connection_test.cpp',
  'connection/reset_test.cpp',
  'connection/stall_test.cpp',
  'connection/truncation_test.cpp',
  'server/memory_limit_test.cpp',
  'server_fixture.cpp',
  'stream_peer.cpp',
  'variant_fixture.cpp',
)
if openssl.found()
  delivery_sources += files('tls/certificates.cpp', 'tls/openssl_codec.cpp', 'tls/tls_handshake_load_test.cpp')
endif
test_programs += {
  'delivery': {
    'sources': delivery_sources,
    'dependencies': openssl,
    'cpp_args': openssl.found() ? ['-DTACTUS_TEST_TLS'] : [],
  },
}

test_programs += {
  'udp': {'sources': files('udp/udp_output_test.cpp', 'udp/udp_sessions_test.cpp', 'udp/udp_socket_test.cpp')},
  'client': {
    'sources': files(
      'client/client_test.cpp',
      'client/connector_test.cpp',
      'client/reconnect_test.cpp',
      'connection/relay_test.cpp',
      'dns/combining_lock_test.cpp',
      'dns/resolver_test.cpp',
    ),
    'includes': include_directories('../../net/src'),
  },
}

if openssl.found()
  tls_sources = files(
    'stream_peer.cpp',
    'tls/certificates.cpp',
    'tls/openssl_codec.cpp',
    'tls/tls_cipher_test.cpp',
    'tls/tls_client_test.cpp',
    'tls/tls_exit_test.cpp',
    'tls/tls_resumption_test.cpp',
    'tls/tls_setup_test.cpp',
    'tls/tls_stream_test.cpp',
    'tls/tls_trust_test.cpp',
  )
  test_programs += {'tls': {'sources': tls_sources, 'dependencies': openssl}}
else
  test_programs += {'tls-absent': {'sources': files('tls/tls_absent_test.cpp')}}
endif

simulation_sources = files(
  'simulation/differential_test.cpp',
  'simulation/host_test.cpp',
  'simulation/link_test.cpp',
  'simulation/process_test.cpp',
  'simulation/protocol_seeds_test.cpp',
  'simulation/replay_test.cpp',
  'simulation/stream_seeds_test.cpp',
)
if openssl.found()
  simulation_sources += files('simulation/tls_test.cpp', 'tls/certificates.cpp')
endif
test_programs += {'simulation': {'sources': simulation_sources, 'dependencies': openssl}}

# The parts of a connection, without sockets.
test_programs += {
  'net-unit': {
    'sources': files(
      'unit/buffer_test.cpp',
      'unit/lifecycle_test.cpp',
      'unit/receiver_test.cpp',
      'unit/sender_test.cpp',
      'unit/timeout_tracker_test.cpp',
    ),
    'includes': include_directories('../../net/src'),
  },
}
