gtest = dependency('gtest', required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
libseccomp = dependency('libseccomp', required: get_option('tests'))
if not gtest.found() or not gmock.found() or not libseccomp.found()
  subdir_done()
endif

# Tests check behaviour, not speed, and unoptimised they compile in a third of the time.
test_options = ['optimization=0']

subdir('support')

# Each directory adds its programs here, by name.
test_programs = {}
subdir('reactor')
subdir('timers')
subdir('net')
subdir('tools')
subdir('docs')
if get_option('fuzzers').enabled()
  subdir('fuzz')
endif

foreach name, program : test_programs
  built = executable(
    name + '-test',
    program['sources'],
    include_directories: program.get('includes', []),
    dependencies: [test_support, program.get('dependencies', [])],
    cpp_args: program.get('cpp_args', []),
    export_dynamic: true,  # So that a shared tactus finds the ring shim.
    override_options: test_options,
  )
  test(name, built, depends: program.get('depends', []), protocol: 'gtest', timeout: 300)

  # A newer kernel would never take the paths that the oldest supported one needs.
  if name in ['net', 'faults', 'delivery']
    test(
      name + '-linux-6.1',
      built,
      args: ['--expect-fallback', '--gtest_filter=*/io_uring*'],
      env: {'TACTUS_TEST_KERNEL': '6.1'},
      suite: 'linux-6.1',
      protocol: 'gtest',
      timeout: 300,
    )
  endif
endforeach
