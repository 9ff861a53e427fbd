// cuBLASLt's heuristic needs a GPU, but its descriptors do not. The real library takes each of our attributes here,
// which it does only in the right size, and gives them back as a product would find them.

#include <gmock/gmock.h>

#include "devices/cuda/plugin/routines.h"

namespace tercel::cuda {
namespace {

using std::int64_t;
using testing::ElementsAre;

template <class T>
T attribute(auto get, auto of, auto name) {
  T value{};
  EXPECT_EQ(get(of, name, static_cast<void*>(&value), sizeof value, nullptr), CUBLAS_STATUS_SUCCESS);
  return value;
}

/// What the last product was given.
struct Seen {
  std::vector<const void*> addresses;         ///< A, B, C, D and the bias.
  std::vector<std::vector<int64_t>> layouts;  ///< Of A, B, C and D: type, rows, columns, pitch, batch and its stride.
  std::vector<std::int32_t> operation;        ///< Type of sums, A's and B's transposition, and the epilogue.
  std::vector<float> scales;
};
Seen seen;

std::vector<int64_t> numbers_of(cublasLtMatrixLayout_t layout) {
  const auto get = cublasLtMatrixLayoutGetAttribute;
  return {attribute<std::int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
          attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ROWS),
          attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_COLS),
          attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_LD),
          attribute<std::int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
          attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
}

const Product kProduct{
    .weights = {5, 3, 8, 0, true}, .x = {5, 7, 6, 50}, .result = {3, 7, 3, 21}, .batch = 2, .alpha = 4};

void multiply(const Problem& problem, const Arguments& arguments) {
  const std::shared_ptr<const Routine> routine = prepare_product(nullptr, problem);
  static_cast<const LibraryRoutine&>(*routine).call({}, arguments);
}

TEST(CublasLt, IsGivenAFusedProductAsTheProblemHasIt) {
  float x = 0, weights = 0, bias = 0, residual = 0, result = 0;
  multiply({.core = kProduct, .dtype = DType::f16, .adds_bias = true, .adds_residual = true, .rectifies = true},
           {&x, &weights, &bias, &residual, &result});
  EXPECT_THAT(seen.addresses, ElementsAre(&weights, &x, &residual, &result, &bias));
  EXPECT_THAT(seen.layouts, ElementsAre(ElementsAre(CUDA_R_16F, 5, 3, 8, 2, 0), ElementsAre(CUDA_R_16F, 5, 7, 6, 2, 50),
                                        ElementsAre(CUDA_R_16F, 3, 7, 3, 2, 21), seen.layouts.at(2)));
  EXPECT_THAT(seen.operation, ElementsAre(CUBLAS_COMPUTE_32F, CUBLAS_OP_T, CUBLAS_OP_N, CUBLASLT_EPILOGUE_RELU_BIAS));
  EXPECT_THAT(seen.scales, ElementsAre(4, 1));
}

TEST(CublasLt, MayUseTf32OnlyIfThatIsAllowed) {
  for (const bool allows_tf32 : {false, true}) {
    multiply({kProduct, DType::f32, allows_tf32}, {});
    EXPECT_EQ(seen.layouts.at(0).at(0), CUDA_R_32F);
    EXPECT_THAT(seen.operation, ElementsAre(allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                                            CUBLAS_OP_T, CUBLAS_OP_N, CUBLASLT_EPILOGUE_DEFAULT));
    EXPECT_THAT(seen.scales, ElementsAre(4, 0));
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
extern "C" {

cublasStatus_t __wrap_cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int,
                                                     cublasLtMatmulHeuristicResult_t*, int* count) {
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t __wrap_cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const float* alpha,
                                     const void* a, cublasLtMatrixLayout_t of_a, const void* b,
                                     cublasLtMatrixLayout_t of_b, const float* beta, const void* c,
                                     cublasLtMatrixLayout_t of_c, void* d, cublasLtMatrixLayout_t of_d,
                                     const cublasLtMatmulAlgo_t*, void*, size_t, cudaStream_t) {
  const auto get = cublasLtMatmulDescGetAttribute;
  seen = {.addresses = {a, b, c, d, attribute<const void*>(get, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER)},
          .layouts = {numbers_of(of_a), numbers_of(of_b), numbers_of(of_c), numbers_of(of_d)},
          .scales = {*alpha, *beta}};
  for (const auto name : {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB,
                          CUBLASLT_MATMUL_DESC_EPILOGUE}) {
    seen.operation.push_back(attribute<std::int32_t>(get, operation, name));
  }
  return CUBLAS_STATUS_SUCCESS;
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace tercel::cuda
