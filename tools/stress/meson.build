# The load and its oracles, which the unit tests also link.
stress_checks = declare_dependency(
  link_with: static_library(
    'stress-checks',
    files(
      'number_format.cpp',
      'report/result.cpp',
      'report/trend.cpp',
      'settings.cpp',
      'system_info.cpp',
      'timer_load/load_plan.cpp',
      'timer_load/local_timer_load.cpp',
      'timer_load/pacer.cpp',
      'timer_load/remote_timer_load.cpp',
      'timer_load/timer_load.cpp',
      'timer_load/timer_oracle.cpp',
      'traffic/certificate.cpp',
      'traffic/connection_oracle.cpp',
      'traffic/echo_server.cpp',
      'traffic/echo_session.cpp',
      'traffic/echo_traffic.cpp',
      'traffic/echo_verifier.cpp',
      'traffic/handshake_storm.cpp',
      'traffic/traffic.cpp',
    ),
    cpp_args: openssl.found() ? ['-DSTRESS_HAS_OPENSSL'] : [],
    dependencies: [tactus_dep, openssl],
  ),
  include_directories: include_directories('.'),
  dependencies: tactus_dep,
)

# The executable is declared in the parent directory, so that it is built as tools/timer-stress.
stress_sources = files(
  'command_line.cpp',
  'main.cpp',
  'report/json_report.cpp',
  'report/progress_line.cpp',
  'report/svg_plot.cpp',
  'report/terminal.cpp',
  'report/text_report.cpp',
  'run/capacity.cpp',
  'run/load_run.cpp',
  'run/shard.cpp',
)
