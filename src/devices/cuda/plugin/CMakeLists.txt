include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc, so no CUDA plugin")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(CUDNN_INCLUDE_DIR)
  # Only beside its headers, or it might be another release's. Debian has those in include/ARCHITECTURE.
  string(REGEX REPLACE "/include(/${CMAKE_LIBRARY_ARCHITECTURE})?/?$" "" cudnn_root ${CUDNN_INCLUDE_DIR})
  find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 NO_DEFAULT_PATH
    PATHS ${cudnn_root} PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib)
endif()
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY OR CUDAToolkit_VERSION VERSION_LESS 12)
  message(WARNING "No CUDA plugin: it needs CUDA 12 and cuDNN 9, or later. Name cuDNN's folder in CMAKE_PREFIX_PATH")
  return()
endif()

# CMake learnt this flag in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
# nvcc does not take the host compiler's warning flags as they are.
get_directory_property(host_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:${host_options}>")
set(nvcc_options --expt-relaxed-constexpr $<$<BOOL:${TERCEL_WERROR}>:--Werror=all-warnings>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ../*.cu)
add_library(tercel_cuda MODULE ${sources})
target_compile_options(tercel_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
set_source_files_properties(driver.cpp PROPERTIES COMPILE_DEFINITIONS TERCEL_VERSION="${PROJECT_VERSION}")
# It uses the engine's headers, and none of its code.
target_include_directories(tercel_cuda PRIVATE $<TARGET_PROPERTY:tercel_objects,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(tercel_cuda SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
target_link_libraries(tercel_cuda PRIVATE CUDA::cudart_static CUDA::cublasLt ${CUDNN_LIBRARY} ${CMAKE_DL_LIBS})
target_link_options(tercel_cuda PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tercel_cuda PROPERTIES
  CUDA_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tercel)
install(TARGETS tercel_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR}/tercel)
if(SKBUILD)
  add_dependencies(tercel tercel_cuda)
  install(TARGETS tercel_cuda DESTINATION tercel/tercel COMPONENT python)
endif()
