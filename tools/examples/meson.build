example_base = declare_dependency(
  link_with: static_library(
    'example-base',
    files('command_line.cpp', 'service.cpp'),
    dependencies: [tactus_dep, cli11],
    # This code runs once, at start-up, and optimizing CLI11 would take longer than compiling all the examples.
    override_options: ['optimization=0'],
  ),
  dependencies: [tactus_dep],
)

echo_server = executable('echo-server', 'echo_server.cpp', dependencies: example_base)
kv_server = executable(
  'kv-server',
  files(
    'kv/commands/connection_commands.cpp',
    'kv/commands/dispatch.cpp',
    'kv/commands/key_commands.cpp',
    'kv/commands/pubsub_commands.cpp',
    'kv/pipeline.cpp',
    'kv/request_parser.cpp',
    'kv_server.cpp',
  ),
  dependencies: example_base,
)
tcp_proxy = executable('tcp-proxy', 'tcp_proxy.cpp', dependencies: example_base)
tick_server = executable('tick-server', 'tick_server.cpp', dependencies: example_base)
gateway = executable('gateway', 'gateway.cpp', dependencies: example_base)
retry_client = executable('retry-client', 'retry_client.cpp', dependencies: example_base)
