timers_public = include_directories('include')
timers_includes = [timers_public, include_directories('src'), reactor_internal]

timers_layer = static_library(
  'tactus-timers',
  files(
    'src/clock/duration.cpp',
    'src/clock/manual_clock.cpp',
    'src/clock/timeline.cpp',
    'src/core/expiry.cpp',
    'src/core/lateness_histogram.cpp',
    'src/core/scheduler.cpp',
    'src/core/ticker.cpp',
    'src/core/timer.cpp',
    'src/core/timer_core.cpp',
    'src/coroutine/interval.cpp',
    'src/coroutine/shield.cpp',
    'src/coroutine/sleep.cpp',
    'src/driver/group_core.cpp',
    'src/driver/timer_group.cpp',
    'src/driver/timer_queue.cpp',
    'src/heap/block_pool.cpp',
    'src/heap/invariants.cpp',
    'src/heap/run_sort.cpp',
    'src/heap/timer_heap.cpp',
    'src/remote/remote_timer_state.cpp',
    'src/remote/remote_timers.cpp',
    'src/remote/timer_thread.cpp',
  ),
  include_directories: timers_includes,
  dependencies: threads,
  cpp_args: layer_args,
  override_options: layer_options,
)

install_subdir('include/tactus', install_dir: get_option('includedir'))
