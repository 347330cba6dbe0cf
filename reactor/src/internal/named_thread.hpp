#pragma once

#include <pthread.h>

#include <system_error>
#include <thread>
#include <utility>

#include "errors.hpp"

namespace tactus::detail {

/// Starts a thread whose `name`, of up to 15 characters, appears in top and gdb.
template <class Body>
std::thread start_named_thread(const char* name, Body body) {
  try {
    return std::thread{[name, body = std::move(body)]() mutable {
      ::pthread_setname_np(::pthread_self(), name);
      body();
    }};
  } catch (const std::system_error& error) {
    throw make_system_error(error.code().value(), "pthread_create", "raise the thread limit with ulimit -u");
  }
}

}  // namespace tactus::detail
