#pragma once

#include <vector>

#include "base/team.h"
#include "devices/cpu/layers/packed_weights.h"

namespace tercel::cpu {

/// Reads a convolution's weights panel by panel. The last steps that make them, a transpose and a factor for each
/// output, are done on the way, which saves two passes over them.
class Packer {
 public:
  /// `winograd` is null for the direct method.
  Packer(Value weights, const Kernels& kernels, const Grouping& grouping, const WinogradKernels* winograd);

  /// Writes [places, inputs, width].
  void pack(const PackedWeights::Panel& panel, float* packed) const;

 private:
  void gather(const PackedWeights::Panel& panel, Range inputs, std::vector<float>& rows) const;

  const Kernels& kernels_;
  Grouping grouping_;
  const WinogradKernels* winograd_;
  int64_t taps_;
  MapKernel multiply_;
  Tensor elements_;
  Tensor factors_;
  Image matrix_;  ///< Its channels are the outputs, and its pixels their weights.
};

/// How many threads are worth waking to pack this many weights.
inline int packing_threads(const LayerSite& site, int64_t weights) { return weights >= 1 << 16 ? site.threads() : 1; }

/// The `size` words that `key` names. If no plan has them, they are packed once the plan is made: `prepare()` reads
/// the weights, and returns what writes a panel to its place.
template <class Word, class Prepare>
Tensor pack_panels(const LayerSite& site, const Fingerprint& key, int64_t size,
                   const std::vector<PackedWeights::Panel>& panels, const Prepare& prepare) {
  return site.weights().get(key, [&] {
    Tensor packed(dtype_of<Word>, {size});
    site.weights().defer([packed, panels, prepare, threads = packing_threads(site, size)] {
      const auto packer = prepare();
      Team(threads).for_each(std::ssize(panels), [&](int64_t index, int /*member*/) {
        packer.pack(panels[index], &packed.values<Word>()[panels[index].offset]);
      });
    });
    return packed;
  });
}

}  // namespace tercel::cpu
