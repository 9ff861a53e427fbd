#pragma once

#include <iterator>

#include "devices/cuda/kernels/tensor_cores.h"

namespace tercel::cuda {

/// `softmax(queries * transpose(keys) * scale + masks) * values`, on tensor cores. A warp takes 16 queries through the
/// keys, with a running maximum and sum, so no score reaches memory (Dao and others, FlashAttention).
struct AttentionKernel {
  /// A head is padded to one of these.
  static constexpr int kDepths[]{32, 64, 128};
  /// Slabs of keys in each of the two stages.
  static constexpr int kSlabsOfStage = 2;

  static constexpr int kMaxMasks = 2;

  /// One for each head.
  struct Matrices {
    Strided heads;
    int pitch = 0;
    int step = 1;  ///< From a column to the next. Only a mask may have another.
  };

  template <Math kMath, int kDepth>
  struct Instance;

  void specialize(const auto& visit) const;
  void addresses(const auto& visit) {
    for (Matrices* each : {&queries, &keys, &values, &result, &masks[0], &masks[1]}) visit(each->heads.first);
  }

  static constexpr int shared_bytes_for(int depth, int element_bytes) {
    const int rows = kBlockWarps * Fragment::kRows + 4 * kSlabsOfStage * kSlabBytes / element_bytes;
    return rows * (depth * element_bytes + kPackBytes);
  }

  int blocks = 0;
  Math math{};
  int depth_index = 0;
  int busy_warps = kBlockWarps;  ///< With few heads, more blocks with fewer queries each fill the GPU.
  Divisor blocks_of_head;
  Axes heads;
  int query_count = 0;
  int key_count = 0;
  int key_depth = 0;
  int value_depth = 0;
  float scale = 1;
  Matrices queries;
  Matrices keys;
  Matrices values;
  Matrices result;
  int mask_count = 0;
  Matrices masks[kMaxMasks];  ///< Of the others' type, or of f32.
};

template <Math kMath, int kDepth>
struct AttentionKernel::Instance : AttentionKernel {
  using T = ElementOf<kMath>;
  static constexpr int kResidentBlocks = kDepth <= 64 ? 2 : 1;
  static constexpr int kWidth = kPackWidth<T>;
  static constexpr int kSlab = kSlabBytes / sizeof(T);
  static constexpr int kKeys = kSlabsOfStage * kSlab;
  static constexpr int kPitch = kDepth + kWidth;
  static constexpr int kScores = kKeys / Fragment::kColumns;
  static constexpr int kOutputs = kDepth / Fragment::kColumns;

  struct Stage {
    T keys[kKeys * kPitch];
    T values[kKeys * kPitch];
  };
  struct alignas(kPackBytes) Shared {
    T queries[kBlockWarps * Fragment::kRows * kPitch];
    Stage stages[2];
  };
  static_assert(sizeof(Shared) == shared_bytes_for(kDepth, sizeof(T)));

  /// Of the keys so far.
  struct Running {
    Fragment sums[kOutputs];
    float highest[Fragment::kOwnRows];
    float weight[Fragment::kOwnRows];  ///< The lane's share.
  };

  template <class Block>
  TERCEL_KERNEL_CODE void operator()(const Block& block, Shared& shared) const {
    int head = block.index;
    const int first_query = blocks_of_head.take(head) * busy_warps * Fragment::kRows;
    const int key_start = start_of(keys, head);
    const int value_start = start_of(values, head);
    const auto top_of = [&](int warp) { return first_query + warp * Fragment::kRows; };
    const auto is_busy = [&](int warp) { return warp < busy_warps && top_of(warp) < query_count; };
    const auto fetch_keys = [&](int first, Stage& stage) {
      block.threads([&](int thread) {
        fetch(thread, stage.keys, kKeys, keys, key_start, first, key_count, key_depth);
        fetch(thread, stage.values, kKeys, values, value_start, first, key_count, value_depth);
      });
      end_batch_of_copies();
    };

    block.threads([&](int thread) {
      fetch(thread, shared.queries, busy_warps * Fragment::kRows, queries, start_of(queries, head), first_query,
            query_count, key_depth);
    });
    fetch_keys(0, shared.stages[0]);
    PerWarp<Running> running{};
    block.warps([&](int warp) { unrolled<Fragment::kOwnRows>([&](int i) { running[warp].highest[i] = -INFINITY; }); });

    TERCEL_DO_NOT_UNROLL
    for (int first = 0, stage = 0; first < key_count; first += kKeys, stage ^= 1) {
      wait_for_copies<0>();
      block.sync();
      if (first + kKeys < key_count) fetch_keys(first + kKeys, shared.stages[stage ^ 1]);
      block.warps([&](int warp) {
        if (!is_busy(warp)) return;
        const Stage& now = shared.stages[stage];
        Fragment scores[1][kScores]{};
        unrolled<kDepth / kSlab>([&](int slab) {
          add_products<kMath>(scores, shared.queries + warp * Fragment::kRows * kPitch + slab * kSlab,
                              now.keys + slab * kSlab, kPitch);
        });
        scale_and_mask(scores[0], head, top_of(warp), first);
        to_weights(scores[0], running[warp]);
        unrolled<kSlabsOfStage>([&](int slab) {
          if (first + slab * kSlab >= key_count) return;
          add_weighted_rows<kMath>(running[warp].sums, scores[0] + slab * kScores / kSlabsOfStage,
                                   now.values + slab * kSlab * kPitch, kPitch);
        });
      });
    }
    block.warps([&](int warp) {
      if (is_busy(warp)) finish(running[warp], head, top_of(warp));
    });
  }

  TERCEL_KERNEL_CODE int start_of(const Matrices& each, int head) const {
    return heads.offset_of(heads.place_of(head), each.heads.strides);
  }

  /// Rows from `first` on, with zeros past the matrix's `count` rows and `depth` columns.
  TERCEL_KERNEL_CODE static void fetch(int thread, T* to, int rows, const Matrices& from, int start, int first,
                                       int count, int depth) {
    constexpr int kPacks = kDepth / kWidth;
    const int column = thread % kPacks * kWidth;
    TERCEL_UNROLL
    for (int turn = 0; turn < rows; turn += kBlockThreads / kPacks) {
      const int row = turn + thread / kPacks;
      if (row >= rows) break;
      start_copy<false>(to + row * kPitch + column,
                        from.heads.first.as<T>() +
                            (start + lesser(first + row, count - 1) * from.pitch + (column < depth ? column : 0)),
                        first + row < count && column < depth);
    }
  }

  TERCEL_KERNEL_CODE void scale_and_mask(Fragment (&scores)[kScores], int head, int top, int first) const {
    const auto update = [&](const auto& function) {
      unrolled<kScores>([&](int n) {
        Fragment::for_each_own([&](int i, int j) {
          float& score = scores[n].rows[i].of[j];
          score = function(score, top + Fragment::row(i), first + n * Fragment::kColumns + Fragment::column(j));
        });
      });
    };
    const auto add_mask = [&](const Matrices& mask, const auto* elements) {
      elements += start_of(mask, head);
      update([&](float score, int query, int key) {
        const int index = lesser(query, query_count - 1) * mask.pitch + lesser(key, key_count - 1) * mask.step;
        return score + widened(elements[index]);
      });
    };
    update([&](float score, int /*query*/, int /*key*/) { return score * scale; });
    TERCEL_DO_NOT_UNROLL
    for (int index = 0; index < mask_count; ++index) {
      const Address& terms = masks[index].heads.first;
      const bool is_wide = std::is_same_v<T, float> || terms.dtype == DType::f32;
      is_wide ? add_mask(masks[index], terms.as<float>()) : add_mask(masks[index], terms.as<T>());
    }
    if (first + kKeys > key_count) {
      update([&](float score, int /*query*/, int key) { return key < key_count ? score : -INFINITY; });
    }
  }

  /// Turns scores into weights relative to the highest so far, and scales the earlier sums to match.
  TERCEL_KERNEL_CODE static void to_weights(Fragment (&scores)[kScores], Running& running) {
    unrolled<Fragment::kOwnRows>([&](int i) {
      const auto for_each_of_row = [&]<int kCount>(Fragment(&fragments)[kCount], const auto& body) {
        unrolled<kCount>(
            [&](int n) { unrolled<Fragment::kOwnColumns>([&](int j) { body(fragments[n].rows[i].of[j]); }); });
      };
      float highest = running.highest[i];
      for_each_of_row(scores, [&](float score) { highest = fmaxf(highest, score); });
      highest = across_lanes<Fragment::kLanesOfRow>(highest, [](float a, float b) { return fmaxf(a, b); });
      // A mask may hide all keys so far.
      const float origin = highest == -INFINITY ? 0 : highest;
      const float decay = quick_exp(running.highest[i] - origin);
      running.highest[i] = highest;
      running.weight[i] *= decay;
      for_each_of_row(running.sums, [&](float& sum) { sum *= decay; });
      for_each_of_row(scores, [&](float& score) { running.weight[i] += score = quick_exp(score - origin); });
    });
  }

  /// Its relative error grows with `-x`, where the weight is too small to matter.
  TERCEL_KERNEL_CODE static float quick_exp(float x) {
#ifdef __CUDA_ARCH__
    float power = 0;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504F));
    return power;
#else
    return expf(x);
#endif
  }

  TERCEL_KERNEL_CODE void finish(const Running& running, int head, int top) const {
    T* const rows = result.heads.first.as<T>() + start_of(result, head);
    bool has_nan[Fragment::kOwnRows]{};
    unrolled<Fragment::kOwnRows>([&](int i) {
      const float share =
          1 / across_lanes<Fragment::kLanesOfRow>(running.weight[i], [](float a, float b) { return a + b; });
      const int query = top + Fragment::row(i);
      unrolled<kOutputs * Fragment::kOwnColumns / 2>([&](int pair) {
        const int n = 2 * pair / Fragment::kOwnColumns;
        const int j = 2 * pair % Fragment::kOwnColumns;
        const int column = n * Fragment::kColumns + Fragment::column(j);
        if (query >= query_count || column >= value_depth) return;
        const auto& sums = running.sums[n].rows[i].of;
        has_nan[i] |= std::isnan(sums[j] + sums[j + 1]);
        store_pack(rows + (query * result.pitch + column), Floats<2>{{sums[j] * share, sums[j + 1] * share}});
      });
    });
    if constexpr (kMath == Math::split_f32) {
      // Splitting turns an infinity into NaN. A row without a finite score is NaN anyway.
      unrolled<Fragment::kOwnRows>([&](int i) {
        if (!has_nan[i] || !std::isfinite(running.highest[i])) return;
        const int query = top + Fragment::row(i);
        redo_in_f32(head, query, running.highest[i], rows + query * result.pitch);
      });
    }
  }

  /// The lane's columns of one query's result.
  TERCEL_RARE_KERNEL_CODE void redo_in_f32(int head, int query, float highest, float* sums) const {
    const auto row_of = [&](const Matrices& each, int row) {
      return each.heads.first.as<float>() + (start_of(each, head) + row * each.pitch);
    };
    const auto for_each_column = [&](const auto& body) {
      for (int left = 0; left < value_depth; left += Fragment::kColumns) {
        for (int j = 0; j < Fragment::kOwnColumns; ++j) {
          if (left + Fragment::column(j) < value_depth) body(left + Fragment::column(j));
        }
      }
    };
    const auto score_of = [&](int key) {
      const float* own = row_of(queries, query);
      const float* other = row_of(keys, key);
      float score = 0;
      for (int k = 0; k < key_depth; ++k) score += own[k] * other[k];
      score *= scale;
      for (int index = 0; index < mask_count; ++index)
        score += *(row_of(masks[index], query) + key * masks[index].step);
      return score;
    };
    for_each_column([&](int column) { sums[column] = 0; });
    float total = 0;
    for (int key = 0; key < key_count; ++key) {
      const float weight = expf(score_of(key) - highest);
      const float* value = row_of(values, key);
      total += weight;
      for_each_column([&](int column) { sums[column] += weight * value[column]; });
    }
    for_each_column([&](int column) { sums[column] /= total; });
  }
};

void AttentionKernel::specialize(const auto& visit) const {
  with_constant<std::size(kDepths)>(depth_index, [&]<int kIndex>(std::integral_constant<int, kIndex>) {
    if (math == Math::f16) return visit(Instance<Math::f16, kDepths[kIndex]>{*this});
    if (math == Math::tf32) return visit(Instance<Math::tf32, kDepths[kIndex]>{*this});
    return visit(Instance<Math::split_f32, kDepths[kIndex]>{*this});
  });
}

}  // namespace tercel::cuda
