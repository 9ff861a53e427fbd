// Matrix products through cuBLASLt.

#include <string>

#include "devices/cuda/plugin/routines.h"
#include "tercel/error.h"

namespace tercel::cuda {
namespace {

/// What NVIDIA recommends for Hopper. An algorithm is given only as much as it asks for.
constexpr std::uint64_t kMostWorkspace = 32 << 20;

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::out_of_memory : ErrorCode::device,
              std::string(call) + " failed: " + cublasLtGetStatusString(status));
}

// Each attribute has to come in the type that cublasLt.h names for it.

template <class T>
void set(cublasLtMatmulDescOpaque_t& operation, cublasLtMatmulDescAttributes_t name, T value) {
  check(cublasLtMatmulDescSetAttribute(&operation, name, static_cast<const void*>(&value), sizeof(T)),
        "cublasLtMatmulDescSetAttribute");
}

template <class T>
void set(cublasLtMatrixLayoutOpaque_t& layout, cublasLtMatrixLayoutAttribute_t name, T value) {
  check(cublasLtMatrixLayoutSetAttribute(&layout, name, &value, sizeof(T)), "cublasLtMatrixLayoutSetAttribute");
}

template <class T>
void set(cublasLtMatmulPreferenceOpaque_t& preference, cublasLtMatmulPreferenceAttributes_t name, T value) {
  check(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof(T)),
        "cublasLtMatmulPreferenceSetAttribute");
}

/// They hold the bias's address, so each call has its own.
struct Descriptors {
  Descriptors(const Problem& problem, const void* bias) {
    const auto& product = std::get<Product>(problem.core);
    const bool is_half = problem.dtype == DType::f16;
    const cublasComputeType_t sums =
        !is_half && problem.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    check(cublasLtMatmulDescInit(&operation, sums, CUDA_R_32F), "cublasLtMatmulDescInit");
    set<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA,
                      product.weights.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB, product.x.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    const cublasLtEpilogue_t with_bias = problem.rectifies ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    const cublasLtEpilogue_t without = problem.rectifies ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
    set<std::uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, problem.adds_bias ? with_bias : without);
    if (problem.adds_bias) set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);

    const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, const Product::Matrix& matrix) {
      check(cublasLtMatrixLayoutInit(&layout, is_half ? CUDA_R_16F : CUDA_R_32F, matrix.rows, matrix.columns,
                                     matrix.pitch),
            "cublasLtMatrixLayoutInit");
      set<std::int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, product.batch);
      set<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
    };
    describe(weights, product.weights);
    describe(x, product.x);
    describe(result, product.result);
  }

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t weights{};
  cublasLtMatrixLayoutOpaque_t x{};
  cublasLtMatrixLayoutOpaque_t result{};
};

class ProductRoutine final : public LibraryRoutine {
 public:
  ProductRoutine(const Problem& problem, const cublasLtMatmulHeuristicResult_t& choice)
      : problem_(problem), choice_(choice) {}

  std::size_t workspace_bytes() const override { return choice_.workspaceSize; }

  void call(const Handles& handles, const Arguments& arguments) const override {
    Descriptors of(problem_, arguments.bias);
    const float alpha = std::get<Product>(problem_.core).alpha;
    const float beta = problem_.adds_residual ? 1 : 0;
    const void* residual = problem_.adds_residual ? arguments.residual : arguments.result;
    check(cublasLtMatmul(handles.cublas, &of.operation, &alpha, arguments.weights, &of.weights, arguments.x, &of.x,
                         &beta, residual, &of.result, arguments.result, &of.result, &choice_.algo, arguments.workspace,
                         choice_.workspaceSize, handles.stream),
          "cublasLtMatmul");
  }

 private:
  Problem problem_;
  cublasLtMatmulHeuristicResult_t choice_;
};

}  // namespace

std::shared_ptr<cublasLtContext> open_cublas() {
  cublasLtHandle_t handle = nullptr;
  check(cublasLtCreate(&handle), "cublasLtCreate");
  return {handle, cublasLtDestroy};
}

std::shared_ptr<const Routine> prepare_product(cublasLtHandle_t handle, const Problem& problem) {
  // The heuristic never reads the bias, but takes its alignment from its address.
  alignas(256) static constexpr std::byte kAligned[512]{};
  Descriptors of(problem, kAligned + problem.alignment);

  cublasLtMatmulPreferenceOpaque_t preference{};
  check(cublasLtMatmulPreferenceInit(&preference), "cublasLtMatmulPreferenceInit");
  set<std::uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
  // The other ways to split a sum keep its parts in the result's type.
  set<std::uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set<std::uint32_t>(preference, name, problem.alignment);
  }

  cublasLtMatmulHeuristicResult_t choice{};
  int count = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, &of.operation, &of.weights, &of.x, &of.result,
                                                               &of.result, &preference, 1, &choice, &count);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return nullptr;
  check(status, "cublasLtMatmulAlgoGetHeuristic");
  if (count == 0 || choice.state != CUBLAS_STATUS_SUCCESS) return nullptr;
  return std::make_shared<ProductRoutine>(problem, choice);
}

}  // namespace tercel::cuda
