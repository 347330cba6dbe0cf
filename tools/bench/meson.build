cpp = meson.get_compiler('cpp')
libssl = dependency('openssl', required: get_option('benchmarks'))
openssl_command = find_program('openssl', required: get_option('benchmarks'))
if not libssl.found() or not openssl_command.found()
  subdir_done()
endif

harness = declare_dependency(
  link_with: static_library(
    'bench-harness',
    files('harness/job.cpp', 'harness/loopback.cpp', 'harness/measurement.cpp', 'harness/process.cpp'),
    dependencies: tactus_dep,
  ),
  dependencies: tactus_dep,
)

# Like tactus, peers are linked statically where they can be, so that none pays for calls through the PLT.
libev = cpp.find_library('ev', has_headers: 'ev.h', static: true, required: false)
if not libev.found()
  libev = cpp.find_library('ev', has_headers: 'ev.h', required: false)
endif
libuv = dependency('libuv-static', 'libuv', required: false)
libevent = [
  dependency('libevent_pthreads', static: true, required: false),
  dependency('libevent_core', static: true, required: false),
]
asio = cpp.has_header('asio.hpp') ? declare_dependency() : dependency('', required: false)

# Each subject is a program of its own: libev and libevent define some of the same symbols.
subjects = {
  'tactus': [],
  'tactus-tasks': [],
  'bare': [],
  'textbook': [],
  'libev': [libev],
  'libuv': [libuv],
  'libevent': libevent,
  'asio': [asio, libssl],
  'asio-tasks': [asio],
}

bench_programs = []
foreach name, dependencies : subjects
  found = true
  foreach required : dependencies
    found = found and required.found()
  endforeach
  if found
    bench_programs += executable('bench-' + name, 'subjects' / name + '.cpp', dependencies: [harness, dependencies])
  endif
endforeach

bench_programs += executable('bench-load', files('load/client_connection.cpp', 'load/main.cpp'), dependencies: [harness, libssl])
bench_programs += executable(
  'bench-scaling',
  files('scaling/main.cpp', 'scaling/network.cpp', 'scaling/simulation.cpp', 'scaling/threads.cpp', 'scaling/timers.cpp'),
  dependencies: harness,
)

bench_programs += import('fs').copyfile('subjects/haproxy.cfg')
bench_programs += custom_target(
  output: ['certificate.pem', 'key.pem'],
  command: [
    [openssl_command, 'req', '-x509', '-subj', '/CN=localhost', '-days', '3650', '-out', '@OUTPUT0@'],
    ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '@OUTPUT1@'],
  ],
  build_by_default: true,
)

bench_programs += executable(
  'bench',
  files(
    'driver/chart.cpp',
    'driver/json.cpp',
    'driver/launch.cpp',
    'driver/main.cpp',
    'driver/markdown.cpp',
    'driver/plan.cpp',
    'driver/results.cpp',
    'driver/runner.cpp',
    'driver/targets.cpp',
  ),
  cpp_args: '-DBENCH_BUILD="@0@ @1@, @2@ build"'.format(cpp.get_id(), cpp.version(), get_option('buildtype')),
  dependencies: [harness, cli11, json],
  # The driver only waits for the programs that it starts.
  override_options: ['optimization=0'],
)

alias_target('benchmarks', bench_programs, kv_server, tcp_proxy)
