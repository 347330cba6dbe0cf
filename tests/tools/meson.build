if not have_tools
  subdir_done()
endif

test_programs += {
  'stress-checks': {
    'sources': files(
      'stress/connection_oracle_test.cpp',
      'stress/result_test.cpp',
      'stress/settings_test.cpp',
      'stress/timer_oracle_test.cpp',
      'stress/traffic_test.cpp',
    ),
    'dependencies': stress_checks,
  },
}

# End-to-end tests, which run the built programs as subprocesses, and the programs that each depends on.
scripts = {
  'echo_server': [echo_server],
  'kv_server': [kv_server],
  'kv_differential': [kv_server],
  'tcp_proxy': [tcp_proxy, kv_server],
  'memory_limit': [echo_server, kv_server, tcp_proxy],
  'tick_server': [tick_server],
  'timer_stress': [timer_stress, echo_server],
  'examples_tls': [echo_server, kv_server, tcp_proxy],
  'gateway': [gateway, echo_server],
  'retry_client': [retry_client, echo_server],
}

python = find_program('python3')
foreach script, programs : scripts
  test(
    script,
    python,
    args: ['-B', files(script + '_test.py'), '-v'],
    env: {'TACTUS_TOOLS': meson.project_build_root() / 'tools'},
    depends: programs,
    timeout: 300,
  )
endforeach
