#pragma once

#include "workloads/lateness_probe.hpp"
#include "workloads/posts.hpp"
#include "workloads/serve.hpp"
#include "workloads/timers.hpp"

namespace bench {

/// The workloads that tactus and each peer library run, given its adapters.
template <template <class, ClockMode> class Timers, class PostAdapter>
Workloads make_library_workloads(void (*serve)(const Job&)) {
  return {{"timers", benchmark_timers<Timers>},
          {"lateness", benchmark_lateness<Timers>},
          {"posts", benchmark_posts<PostAdapter>},
          {"serve", serve}};
}

}  // namespace bench
