#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tercel/request.h"

namespace tercel::ort {

/// `OrtLogger`, and all that an `OrtEnv` holds.
struct Logger {
  using Function = void (*)(void* data, int severity, const char* category, const char* id, const char* place,
                            const char* message);
  static constexpr int kWarning = 2;

  Function function = nullptr;  ///< Null for standard error.
  void* data = nullptr;
  int severity = kWarning;
  std::string id;
};

struct CustomOp;

/// The operators are borrowed.
struct Domain {
  std::string name;
  std::vector<const CustomOp*> operators;
};

/// `OrtCUDAProviderOptionsV2`.
struct CudaOptions {
  int device_id = 0;
  std::size_t gpu_mem_limit = 0;
  bool use_tf32 = false;
};

/// `OrtSessionOptions`.
struct SessionOptions {
  ModelOptions model_options() const;

  std::optional<CudaOptions> cuda;
  int threads = 0;
  std::optional<int> log_severity;
  std::map<std::string, std::string, std::less<>> config;
  std::map<std::string, std::int64_t> named_sizes;
  std::vector<std::shared_ptr<const Domain>> domains;
};

/// The terminate flag of some run options, and the runs that it applies to.
class Termination {
 public:
  /// Lasts from just before a request's run begins until just after it has ended.
  class Watch {
   public:
    /// Throws if the flag is set.
    Watch(std::shared_ptr<Termination> termination, Request& request);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    friend class Termination;

    std::shared_ptr<Termination> termination_;
    Request& request_;
    std::atomic<bool> over_ = false;
  };

  void set(bool terminates);

 private:
  std::mutex mutex_;
  bool terminates_ = false;
  std::set<Watch*> watches_;
};

/// `OrtRunOptions`.
struct RunOptions {
  int log_verbosity = 0;
  int log_severity = -1;
  std::string tag;
  std::map<std::string, std::string, std::less<>> config;
  std::shared_ptr<Termination> termination = std::make_shared<Termination>();
};

}  // namespace tercel::ort
