// What the kernel reports about this process and this machine. Sizes are in bytes.

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <tactus/reactor/time.hpp>

namespace tactus::stress {

[[nodiscard]] std::string get_kernel_release();
[[nodiscard]] unsigned count_usable_cpus();

/// User and system time, summed over all threads.
[[nodiscard]] Duration get_cpu_time();

/// How long the calling thread has been runnable but not running. Zero if the kernel has no scheduler statistics.
[[nodiscard]] Duration get_run_queue_time();

/// Anonymous pages only, because the kernel evicts and reloads file-backed pages at any time.
[[nodiscard]] std::uint64_t get_resident_memory();
[[nodiscard]] std::uint64_t get_mapped_memory();
[[nodiscard]] std::uint64_t count_open_descriptors();

/// What can be allocated without swapping.
[[nodiscard]] std::uint64_t get_available_memory();

/// The lowest memory limit of this process's cgroup and its ancestors, for cgroup v1 or v2.
[[nodiscard]] std::optional<std::uint64_t> get_cgroup_memory_limit(const std::filesystem::path& root = "/");

}  // namespace tactus::stress
