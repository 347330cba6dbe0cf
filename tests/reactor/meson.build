test_programs += {
  'reactor': {
    'sources': files(
      'backend/io_handle_test.cpp',
      'callback_test.cpp',
      'internal/callback_slot_test.cpp',
      'internal/free_lists_test.cpp',
      'loop/backend_choice_test.cpp',
      'loop/budget_test.cpp',
      'loop/event_loop_test.cpp',
      'loop/watcher_test.cpp',
    ),
  },
  # Everything that crosses threads, in a program of its own for TSan.
  'threads': {
    'sources': files(
      'internal/work_token_test.cpp',
      'loop/misuse_test.cpp',
      'post/concurrent_post_test.cpp',
      'post/post_queue_test.cpp',
      'post/remote_test.cpp',
      'signal/signal_watcher_test.cpp',
      'threads/reactor_pool_test.cpp',
      'threads/worker_pool_test.cpp',
    ),
    'includes': include_directories('../../reactor/src'),
  },
  'coroutines': {
    'sources': files(
      'coroutine/cancellation_model_test.cpp',
      'coroutine/channel_test.cpp',
      'coroutine/remote_task_test.cpp',
      'coroutine/shield_test.cpp',
      'coroutine/synchronization_test.cpp',
      'coroutine/task_context_test.cpp',
      'coroutine/task_group_test.cpp',
      'coroutine/task_test.cpp',
      'coroutine/timed_task_test.cpp',
      'coroutine/watcher_task_test.cpp',
      'coroutine/when_test.cpp',
    ),
  },
}

test(
  'coroutine-refusals',
  find_program('python3'),
  args: [files('coroutine/refusals_test.py'), meson.project_source_root(), cpp.cmd_array()],
  suite: 'compile',
  timeout: 300,
)
