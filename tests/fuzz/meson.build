# Each fuzzer compiles its parser's sources itself, so that only they carry libFuzzer's instrumentation.
root = meson.project_source_root()
fuzzers = {
  'address': [root / 'net/src/address/address.cpp', root / 'net/src/address/endpoint.cpp'],
  'duration': [root / 'timers/src/clock/duration.cpp', root / 'reactor/src/loop/delay.cpp'],
  'framing': [root / 'net/src/connection/framing.cpp'],
  'request': [root / 'tools/examples/kv/request_parser.cpp'],
}

foreach name, sources : fuzzers
  fuzzer = executable(
    name + '-fuzzer',
    name + '_fuzzer.cpp',
    sources,
    include_directories: [public_includes, reactor_internal, include_directories('../../net/src', '../../tools/examples')],
    cpp_args: '-fsanitize=fuzzer',
    link_args: '-fsanitize=fuzzer',
    override_options: ['optimization=1'],
  )
  test('fuzz-' + name, fuzzer, args: ['-seed=1', '-max_total_time=3', '-max_len=600'], suite: 'fuzz')
endforeach
