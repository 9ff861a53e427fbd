#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tercel/model.h"

namespace tercel::openvino {

/// A device's configuration, by OpenVINO's keys. Those that mean nothing to Tercel are checked and remembered.
class Settings {
 public:
  Settings() = default;
  explicit Settings(int gpu) : device_("cuda:" + std::to_string(gpu)) {}

  /// An unknown key gives `Status::not_found`.
  void set(std::string_view key, std::string_view value);
  std::string get(std::string_view key) const;

  /// The keys that a device lists, joined by commas.
  static std::string keys();

  ModelOptions model_options() const;

  /// How many requests to keep running at once.
  int streams() const;

  bool has_dynamic_batch() const { return get("DYN_BATCH_ENABLED") == "YES"; }

 private:
  /// 0 means every core.
  int threads() const;
  int number(std::string_view key) const;

  std::string device_ = "cpu";
  std::map<std::string_view, std::string> given_;
};

int core_count();

}  // namespace tercel::openvino
