test_programs += {
  'timers': {
    'sources': files(
      'clock/duration_test.cpp',
      'clock/manual_clock_test.cpp',
      'core/lateness_histogram_test.cpp',
      'core/repeating_timer_test.cpp',
      'core/timer_lifetime_test.cpp',
      'core/timer_memory_test.cpp',
      'core/timer_model_test.cpp',
      'core/timer_test.cpp',
      'driver/group_policy_test.cpp',
      'driver/real_time_test.cpp',
      'driver/timer_queue_test.cpp',
      'driver/timerfd_test.cpp',
      'heap/block_pool_test.cpp',
      'heap/timer_heap_test.cpp',
      'remote/remote_timers_test.cpp',
      'remote/timer_thread_test.cpp',
    ),
  },
}
