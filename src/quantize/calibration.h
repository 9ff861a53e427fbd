#pragma once

#include "quantize/progress.h"
#include "quantize/scheme.h"

namespace tercel::quantize {

/// What can be quantised in a float model, and running statistics of it.
class Calibration {
 public:
  /// `sample` shows the tensors' shapes. Throws if nothing can be quantised.
  Calibration(Document document, const Tensors& sample, const ModelOptions& options);
  Calibration(const Calibration&) = delete;
  Calibration& operator=(const Calibration&) = delete;
  ~Calibration() = default;

  const Document& document() const { return document_; }
  const Shapes& shapes() const { return shapes_; }
  std::span<const Product> products() const { return products_; }
  int64_t samples() const { return samples_; }

  void add(const Tensors& sample);

  /// Ends the calibration. It leaves out a group whose numbers were not finite.
  std::vector<GroupScheme> finish(Progress progress);

 private:
  std::optional<GroupScheme> scheme_for(const CodeGroup& group, Team& team);

  Document document_;
  Shapes shapes_;
  int threads_;
  std::vector<Product> products_;
  std::vector<CodeGroup> groups_;

  std::optional<Part> probe_;
  int64_t samples_ = 0;
  std::vector<const CodeGroup::Member*> sources_;
  std::map<std::string_view, RunningRanges> ranges_;
  std::vector<RunningMoments> moments_;  ///< For each product.
};

}  // namespace tercel::quantize
