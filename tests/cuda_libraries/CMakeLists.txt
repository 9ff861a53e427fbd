# The plugin's own objects on the real cuDNN and cuBLASLt, as far as those go without a GPU.
find_package(CUDAToolkit REQUIRED)
find_package(GTest REQUIRED)
add_executable(tercel_cuda_library_tests cublas_test.cpp cudnn_test.cpp
  "$<FILTER:$<TARGET_OBJECTS:tercel_cuda>,INCLUDE,/(convolution|descriptor|product)[.]cpp>")
target_include_directories(tercel_cuda_library_tests PRIVATE
  $<TARGET_PROPERTY:tercel_objects,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(tercel_cuda_library_tests SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
target_link_libraries(tercel_cuda_library_tests PRIVATE CUDA::cublasLt ${CUDNN_LIBRARY} GTest::gmock GTest::gtest_main)
# The tests stand between the plugin and these functions, which would need the GPU.
foreach(function cudnnBackendSetAttribute cudnnBackendExecute cublasLtMatmulAlgoGetHeuristic cublasLtMatmul)
  target_link_options(tercel_cuda_library_tests PRIVATE LINKER:--wrap=${function})
endforeach()
target_compile_options(tercel_cuda_library_tests PRIVATE -O0)
set_target_properties(tercel_cuda_library_tests PROPERTIES
  CUDA_ARCHITECTURES OFF  # The plugin's folder alone knows what "native" stands for.
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
gtest_discover_tests(tercel_cuda_library_tests DISCOVERY_MODE PRE_TEST)
