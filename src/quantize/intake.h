#pragma once

#include "quantize/calibration.h"

namespace tercel::quantize {

/// Takes samples one by one. It calibrates on most and sets the others aside, and keeps a bounded number of each.
class Intake {
 public:
  /// `first` shows the tensors' sizes, and has yet to be added.
  Intake(const Network& network, const Document& document, const std::filesystem::path& path, const Tensors& first,
         const ModelOptions& options);

  /// `weight` is how many samples this one stands for. A copy of one that is kept is passed over.
  void add(Sample sample, double weight);

  /// Frees what only `add` needs.
  void close() { original_.reset(); }

  int64_t size() const { return size_; }
  Calibration& calibration() { return *calibration_; }
  std::span<const Sample> for_tuning() const { return for_tuning_.samples(); }
  std::span<const Sample> for_checking() const { return for_checking_.samples(); }

 private:
  std::optional<Model> original_;
  std::unique_ptr<Calibration> calibration_;
  Reservoir for_tuning_;
  Reservoir for_checking_;
  int64_t size_ = 0;
};

}  // namespace tercel::quantize
