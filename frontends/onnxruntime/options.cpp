#include "options.h"

#include <thread>

#include "api.h"

namespace tercel::ort {
namespace {

/// The process has one, which counts its references. The first one's settings hold.
struct Env : Logger {
  static Env* acquire(Logger logger) {
    const std::scoped_lock lock(mutex);
    if (shared == nullptr) shared = new Env{std::move(logger)};
    ++shared->references;
    return shared;
  }

  static void release(Env* env) {
    const std::scoped_lock lock(mutex);
    if (env != nullptr && --env->references == 0) delete std::exchange(shared, nullptr);
  }

  static inline std::mutex mutex;
  static inline Env* shared = nullptr;
  int references = 0;
};

void serve_env(Api& api) {
  using enum Slot;
  api.serve(CreateEnv, [](int severity, const char* id, Env*& out) {
    out = Env::acquire({.severity = severity, .id = id ? id : ""});
  });
  api.serve(CreateEnvWithCustomLogger, [](Logger::Function function, void* data, int severity, const char* id,
                                          Env*& out) { out = Env::acquire({function, data, severity, id ? id : ""}); });
  api.serve_plain(ReleaseEnv, Env::release);
  api.serve(UpdateEnvWithCustomLogLevel, [](Env& env, int severity) { env.severity = severity; });
  api.accept({EnableTelemetryEvents, DisableTelemetryEvents, SetLanguageProjection});

  api.serve(Logger_GetLoggingSeverityLevel, [](const Logger& logger, int& out) { out = logger.severity; });
  api.serve(Logger_LogMessage, [](const Logger& logger, int severity, std::string_view message, std::string_view file,
                                  int line, std::string_view function) {
    if (severity < logger.severity) return;
    const std::string place = fmt::format("{}:{} {}", file.substr(file.rfind('/') + 1), line, function);
    if (logger.function == nullptr) return fmt::print(stderr, "tercel: {}: {}\n", place, message);
    logger.function(logger.data, severity, "onnxruntime", logger.id.c_str(), place.c_str(),
                    std::string(message).c_str());
  });
}

void serve_session_options(Api& api) {
  using enum Slot;
  api.serve(CreateSessionOptions, [](SessionOptions*& out) { out = new SessionOptions; });
  api.serve(CloneSessionOptions,
            [](const SessionOptions& options, SessionOptions*& out) { out = new SessionOptions(options); });
  api.serve_release<SessionOptions>(ReleaseSessionOptions);
  api.serve(SetIntraOpNumThreads, [](SessionOptions& options, int threads) { options.threads = std::max(threads, 0); });
  api.serve(SetSessionLogSeverityLevel, [](SessionOptions& options, int severity) {
    options.log_severity = severity >= 0 ? std::optional(severity) : std::nullopt;
  });
  api.serve(SetSessionGraphOptimizationLevel, [](SessionOptions&, int level) {
    require_argument((level >= 0 && level <= 3) || level == 99, "there is no optimisation level {}", level);
  });
  api.serve(AddFreeDimensionOverrideByName, [](SessionOptions& options, std::string_view name, int64_t size) {
    options.named_sizes[std::string(name)] = size;
  });
  api.serve(AddSessionConfigEntry, [](SessionOptions& options, std::string_view key, std::string_view value) {
    options.config[std::string(key)] = value;
  });
  api.serve(HasSessionConfigEntry,
            [](const SessionOptions& options, std::string_view key, int& out) { out = options.config.contains(key); });
  api.serve(GetSessionConfigEntry, [](const SessionOptions& options, std::string_view key, char* buffer, size_t& size) {
    const auto found = options.config.find(key);
    require_argument(found != options.config.end(), "there is no config entry '{}'", key);
    copy_text_out(found->second, buffer, size);
  });
  api.accept({SetOptimizedModelFilePath, SetSessionExecutionMode, EnableProfiling, DisableProfiling, EnableMemPattern,
              DisableMemPattern, EnableCpuMemArena, DisableCpuMemArena, SetSessionLogId, SetSessionLogVerbosityLevel,
              SetInterOpNumThreads, SetDeterministicCompute});
}

void serve_providers(Api& api) {
  using enum Slot;
  api.accept({ReleaseAvailableProviders});
  for (const Slot slot : {SessionOptionsAppendExecutionProvider_ROCM, SessionOptionsAppendExecutionProvider_OpenVINO,
                          SessionOptionsAppendExecutionProvider_TensorRT}) {
    api.serve(slot, [] { throw Failure(Code::fail, "Tercel has no such execution provider, only the CPU and CUDA"); });
  }
  api.serve(SessionOptionsAppendExecutionProvider, [](SessionOptions&, std::string_view name) {
    throw Failure(Code::invalid_argument,
                  fmt::format("Tercel has no execution provider '{}', only the CPU and CUDA", name));
  });
}

void serve_run_options(Api& api) {
  using enum Slot;
  api.serve(CreateRunOptions, [](RunOptions*& out) { out = new RunOptions; });
  api.serve_release<RunOptions>(ReleaseRunOptions);
  api.serve(RunOptionsSetRunLogVerbosityLevel, [](RunOptions& options, int level) { options.log_verbosity = level; });
  api.serve(RunOptionsSetRunLogSeverityLevel, [](RunOptions& options, int level) { options.log_severity = level; });
  api.serve(RunOptionsSetRunTag, [](RunOptions& options, std::string_view tag) { options.tag = tag; });
  api.serve(RunOptionsGetRunLogVerbosityLevel,
            [](const RunOptions& options, int& out) { out = options.log_verbosity; });
  api.serve(RunOptionsGetRunLogSeverityLevel, [](const RunOptions& options, int& out) { out = options.log_severity; });
  api.serve(RunOptionsGetRunTag, [](const RunOptions& options, const char*& out) { out = options.tag.c_str(); });
  api.serve(RunOptionsSetTerminate, [](RunOptions& options) { options.termination->set(true); });
  api.serve(RunOptionsUnsetTerminate, [](RunOptions& options) { options.termination->set(false); });
  api.serve(AddRunConfigEntry, [](RunOptions& options, std::string_view key, std::string_view value) {
    options.config[std::string(key)] = value;
  });
  api.serve_plain(
      GetRunConfigEntry, +[](const RunOptions* options, const char* key) -> const char* {
        if (options == nullptr || key == nullptr) return nullptr;
        const auto found = options->config.find(key);
        return found != options->config.end() ? found->second.c_str() : nullptr;
      });
}

}  // namespace

Termination::Watch::Watch(std::shared_ptr<Termination> termination, Request& request)
    : termination_(std::move(termination)), request_(request) {
  const std::scoped_lock lock(termination_->mutex_);
  require(!termination_->terminates_, Code::fail, "the run was cancelled: its options have the terminate flag set");
  termination_->watches_.insert(this);
}

Termination::Watch::~Watch() {
  over_ = true;
  const std::scoped_lock lock(termination_->mutex_);
  termination_->watches_.erase(this);
}

void Termination::set(bool terminates) {
  const std::scoped_lock lock(mutex_);
  terminates_ = terminates;
  if (!terminates) return;
  for (Watch* watch : watches_) {
    // Cancelling would not affect a request that is just about to run.
    while (!watch->over_ && !watch->request_.running()) std::this_thread::yield();
    watch->request_.cancel();
  }
}

void serve_options(Api& api) {
  serve_env(api);
  serve_session_options(api);
  serve_providers(api);
  serve_run_options(api);
}

}  // namespace tercel::ort
