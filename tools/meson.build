cli11 = dependency('CLI11', required: get_option('tools'), include_type: 'system')
json = dependency('nlohmann_json', required: get_option('tools'), include_type: 'system')
have_tools = cli11.found() and json.found()
if not have_tools
  subdir_done()
endif

subdir('stress')
timer_stress = executable(
  'timer-stress',
  stress_sources,
  cpp_args: '-DTACTUS_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [stress_checks, cli11, json],
  # These sources only monitor and report, and compile three times faster without optimization.
  override_options: ['optimization=0'],
  install: true,
)

subdir('examples')
alias_target('programs', timer_stress, echo_server, kv_server, tcp_proxy, tick_server, gateway, retry_client)

if get_option('benchmarks').allowed()
  subdir('bench')
endif
