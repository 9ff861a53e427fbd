#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tercel {

/// How many cores this process may keep busy: its affinity mask, capped by its control group's quota.
int usable_cores();

/// The tightest CPU quota, in cores, on the group that `membership` (a /proc/PID/cgroup) names under `mount`.
std::optional<double> cgroup_quota(const std::filesystem::path& membership, const std::filesystem::path& mount);

/// How many bytes this process can use: the machine's memory and swap, capped by its control group's limit.
std::size_t usable_memory();

/// The tightest limit on memory, in bytes, found as by `cgroup_quota`.
std::optional<double> cgroup_memory(const std::filesystem::path& membership, const std::filesystem::path& mount);

/// The size of one core's second-level cache.
std::int64_t level2_cache_bytes();

/// Whether a core has vector adders beside its multipliers, and can issue instructions quickly enough to fill them all.
bool has_spare_adders();

/// Whether a core has instructions that add up products of bytes in vectors of this many bits: VNNI, or Arm's SDOT.
bool has_dot_products(int bits);

/// Tells the core that this thread is waiting in a loop.
void relax();

}  // namespace tercel
