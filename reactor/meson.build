reactor_public = include_directories('include')
reactor_internal = [reactor_public, include_directories('src/internal')]

reactor_layer = static_library(
  'tactus-reactor',
  files(
    'src/backend/descriptor.cpp',
    'src/backend/epoll/epoll_backend.cpp',
    'src/backend/epoll/epoll_poller.cpp',
    'src/backend/kernel_socket_api.cpp',
    'src/backend/kernel_system_api.cpp',
    'src/backend/timer_poller.cpp',
    'src/backend/uring/buffer_ring.cpp',
    'src/backend/uring/ring.cpp',
    'src/backend/uring/uring_backend.cpp',
    'src/coroutine/coroutine_stack.cpp',
    'src/coroutine/join_awaiter.cpp',
    'src/coroutine/task.cpp',
    'src/internal/errors.cpp',
    'src/internal/thread_checker.cpp',
    'src/loop/backend_choice.cpp',
    'src/loop/event_loop.cpp',
    'src/loop/io_handle.cpp',
    'src/loop/reactor.cpp',
    'src/loop/watcher.cpp',
    'src/post/remote_queue.cpp',
    'src/post/run_state.cpp',
    'src/signal/signal_subscription.cpp',
    'src/signal/signal_watcher.cpp',
    'src/threads/reactor_pool.cpp',
    'src/threads/reactor_thread.cpp',
    'src/threads/work_item.cpp',
    'src/threads/work_queue.cpp',
    'src/threads/worker_pool.cpp',
  ),
  include_directories: [reactor_internal, include_directories('src')],
  dependencies: [threads, liburing],
  cpp_args: layer_args,
  override_options: layer_options,
)

install_subdir('include/tactus', install_dir: get_option('includedir'))
