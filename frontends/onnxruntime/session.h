#pragma once

#include <list>
#include <map>
#include <mutex>

#include "tercel/request.h"
#include "values.h"

namespace tercel::ort {

/// `OrtModelMetadata`.
struct Metadata : FileInfo {
  std::string graph_name;
  std::map<std::string, std::string> entries;
};

struct NamedInfo {
  std::string name;
  TensorInfo info;
};

/// A model and its requests. Destroying it cancels their runs, and waits for their callbacks.
class RequestPool {
 public:
  explicit RequestPool(Model model) : model_(std::move(model)) {}

  /// An idle request, until the last copy of the pointer is gone.
  std::shared_ptr<Request> borrow();

 private:
  /// Outlives the pool if a callback releases its own session.
  struct Idle {
    std::mutex mutex;
    std::vector<Request*> requests;
  };

  Model model_;
  std::list<Request> requests_;
  std::shared_ptr<Idle> idle_ = std::make_shared<Idle>();
};

/// `OrtSession`.
struct Session {
  std::vector<NamedInfo> inputs;
  std::vector<NamedInfo> outputs;
  std::vector<NamedInfo> overridable;
  Metadata metadata;
  std::unique_ptr<RequestPool> requests;
};

/// Null if there is no such port.
const TensorInfo* find_port(const std::vector<NamedInfo>& ports, std::string_view name);

}  // namespace tercel::ort
