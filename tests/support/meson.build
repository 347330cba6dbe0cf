test_dependencies = [tactus_dep, gtest, gmock, libseccomp, liburing, dependency('dl')]

test_support = declare_dependency(
  link_with: static_library(
    'test-support',
    files(
      'allocations.cpp',
      'main.cpp',
      'polled_kernel.cpp',
      'process_state.cpp',
      'raw_peer.cpp',
      'reactor_test.cpp',
      'ring_shim.cpp',
      'sandbox.cpp',
      'threads.cpp',
    ),
    include_directories: [reactor_internal, include_directories('../../net/src')],
    dependencies: test_dependencies,
    override_options: test_options,
  ),
  include_directories: [include_directories('..'), reactor_internal],
  dependencies: test_dependencies,
)
