#include "base/processor.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tercel {
namespace {

/// Version 2 has both numbers in one file, and "max" for no quota. Version 1 has a file for each, and -1.
std::optional<double> quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

/// Version 2 has "max" for no limit, and version 1 a huge number.
std::optional<double> memory_of(const std::filesystem::path& group) {
  double bytes = 0;
  if (!(std::ifstream(group / "memory.max") >> bytes)) std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

std::optional<double> tightest_limit(const std::filesystem::path& membership, const std::filesystem::path& mount,
                                     const std::string& controller,
                                     std::optional<double> (*limit_of)(const std::filesystem::path&)) {
  std::optional<double> tightest;
  std::ifstream lines(membership);
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    // A parent's limit binds too, and a container sees its own group as the root.
    for (auto path = std::filesystem::path(group).relative_path();; path = path.parent_path()) {
      if (const auto limit = limit_of(mount / controllers / path))
        tightest = std::min(*limit, tightest.value_or(*limit));
      if (path.empty()) break;
    }
  }
  return tightest;
}

}  // namespace

std::optional<double> cgroup_quota(const std::filesystem::path& membership, const std::filesystem::path& mount) {
  return tightest_limit(membership, mount, "cpu", quota_of);
}

std::optional<double> cgroup_memory(const std::filesystem::path& membership, const std::filesystem::path& mount) {
  return tightest_limit(membership, mount, "memory", memory_of);
}

std::size_t usable_memory() {
  static const auto bytes = [] {
    struct sysinfo system{};
    const double machine =
        sysinfo(&system) == 0 ? static_cast<double>(system.totalram + system.totalswap) * system.mem_unit : 0x1p62;
    return std::min(machine, cgroup_memory("/proc/self/cgroup", "/sys/fs/cgroup").value_or(machine));
  }();
  return static_cast<std::size_t>(bytes);
}

int usable_cores() {
  if (AssumedCores::count() > 0) return AssumedCores::count();
  static const std::optional<double> quota = cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  cpu_set_t mask;
  const bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const double cores = known ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  // Rounded down: a thread that is throttled in mid-run holds up all the others.
  return static_cast<int>(std::max(1.0, std::floor(std::min(cores, quota.value_or(cores)))));
}

int count_cores(std::span<const int> processors, const std::filesystem::path& root) {
  std::set<int> cores;
  for (const int processor : processors) {
    // The list starts with the lowest of them.
    int first = 0;
    std::ifstream siblings(root / ("cpu" + std::to_string(processor)) / "topology/thread_siblings_list");
    cores.insert(siblings >> first ? first : processor);
  }
  return static_cast<int>(cores.size());
}

int physical_cores() {
  cpu_set_t mask;
  if (AssumedCores::count() > 0 || sched_getaffinity(0, sizeof mask, &mask) != 0) return usable_cores();
  std::vector<int> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &mask)) processors.push_back(processor);
  }
  return std::min(usable_cores(), count_cores(processors, "/sys/devices/system/cpu"));
}

std::int64_t level2_cache_bytes() {
  // Arm processors do not say, and have at least this much for each core.
  constexpr std::int64_t kLeast = 256 << 10;
  constexpr std::int64_t kMost = 2 << 20;
  static const auto bytes = std::clamp<std::int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), kLeast, kMost);
  return bytes;
}

bool has_spare_adders() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

bool has_dot_products([[maybe_unused]] int bits) {
#if defined(__x86_64__)
  if (bits == 512) return __builtin_cpu_supports("avx512vnni") != 0;
  // Clang before 18 has no name for AVX-VNNI.
  unsigned features = 0;
  unsigned unused = 0;
  return bits == 256 && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 && (features >> 4 & 1) != 0;
#elif defined(__aarch64__)
  return bits == 128 && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

void relax() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace tercel
