#pragma once

#include <unordered_set>

#include "quantize/calibration.h"
#include "quantize/samples.h"

namespace tercel::quantize {

/// Takes samples one by one. It calibrates on most and sets the others aside, and keeps a bounded number of each.
class Intake {
 public:
  /// `first` shows the tensors' sizes, and has yet to be added.
  Intake(const Network& network, const Document& document, const std::filesystem::path& path, const Tensors& first,
         const ModelOptions& options);

  /// `weight` is how many samples this one stands for. A copy of an earlier one is passed over.
  void add(Sample sample, double weight);

  /// Frees what only `add` needs.
  void close() { original_.reset(); }

  int64_t size() const { return std::ssize(hashes_); }
  Calibration& calibration() { return *calibration_; }
  std::span<const Sample> for_tuning() const { return for_tuning_.samples(); }
  std::span<const Sample> for_checking() const { return for_checking_.samples(); }

 private:
  void limit_for(const Tensors& inputs);

  std::optional<Model> original_;
  std::unique_ptr<Calibration> calibration_;
  Reservoir for_tuning_{64};
  Reservoir for_checking_{128};
  std::unordered_set<size_t> hashes_;
};

}  // namespace tercel::quantize
