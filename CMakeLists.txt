cmake_minimum_required(VERSION 3.22)
project(tercel VERSION 0.1.0 DESCRIPTION "Fast neural-network inference for pictures and video" LANGUAGES CXX)

option(TERCEL_BUILD_CLI "Build the tercel command" ${PROJECT_IS_TOP_LEVEL})
option(TERCEL_BUILD_MEDIA "Build libtercel-media, which reads and writes pictures and video" ${TERCEL_BUILD_CLI})
option(TERCEL_BUILD_COMPAT "Build the stand-ins for other engines' C libraries" ${PROJECT_IS_TOP_LEVEL})
option(TERCEL_BUILD_CUDA "Build the CUDA plugin, if nvcc and cuDNN are found" ON)
option(TERCEL_BUILD_PYTHON "Build the Python module" OFF)
option(TERCEL_BUILD_TESTS "Build the C++ tests" OFF)
option(TERCEL_BUILD_FUZZER "Build the fuzzer, which needs the flags of the fuzz preset" OFF)
option(TERCEL_UNITY_BUILD "Compile the sources of each folder as one" ON)
option(TERCEL_KEEP_SYMBOLS "Keep the names of private functions in a release of libtercel, for profilers" OFF)
option(TERCEL_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  else()
    # The build type is the parent's to choose, but kernels that are not optimised are of no use.
    add_compile_options(-O2)
    add_compile_definitions(NDEBUG)
  endif()
endif()

# Not an option of ours, which would change the default for a parent's libraries.
if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS)
  set(TERCEL_LIBRARY_TYPE STATIC)
  if(TERCEL_BUILD_PYTHON)
    message(FATAL_ERROR "The Python module needs the shared library: leave out BUILD_SHARED_LIBS=OFF")
  endif()
  # Each stand-in would hold an engine of its own, and `tercel exec` finds them beside the shared library.
  set(TERCEL_BUILD_COMPAT OFF)
else()
  set(TERCEL_LIBRARY_TYPE SHARED)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Kernels are vectorised and unrolled by hand, so -O3 would only add size.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers $<$<BOOL:${TERCEL_WERROR}>:-Werror>)

# Clang 19 warns of what GCC 12's own std::stable_sort calls.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

include(GNUInstallDirs)
include(cmake/unity.cmake)

# A library with a RUNPATH ignores the program's RPATH. Preloaded, it would then bring in the system's libstdc++ ahead of
# the newer one that the program ships.
set(TERCEL_USE_RPATH LINKER:--disable-new-dtags)

# For the headers in src/support. tests/python/project/test_layers.py keeps the frontends out of the rest of src.
add_library(tercel_support INTERFACE)
target_include_directories(tercel_support INTERFACE src)

add_subdirectory(src)

if(TERCEL_BUILD_CUDA)
  add_subdirectory(src/devices/cuda/plugin)
endif()

add_subdirectory(frontends/streams)

if(TERCEL_BUILD_MEDIA OR TERCEL_BUILD_PYTHON)
  add_subdirectory(frontends/pictures)
endif()

if(TERCEL_BUILD_MEDIA)
  add_subdirectory(frontends/media)
endif()

if(TERCEL_BUILD_CLI)
  if(NOT TERCEL_BUILD_MEDIA)
    message(FATAL_ERROR "The command needs the media library: set TERCEL_BUILD_MEDIA=ON or TERCEL_BUILD_CLI=OFF")
  endif()
  add_subdirectory(frontends/cli)
endif()

if(TERCEL_BUILD_COMPAT)
  add_subdirectory(frontends/loader)
  add_subdirectory(frontends/onnxruntime)
  add_subdirectory(frontends/openvino)
endif()

if(TERCEL_BUILD_PYTHON)
  add_subdirectory(frontends/python)
endif()

if(TERCEL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/simulated_gpu)
  add_subdirectory(tests/shortage)
  if(TARGET tercel_cuda)
    add_subdirectory(tests/cuda_libraries)
  endif()
  if(TERCEL_BUILD_COMPAT)
    add_subdirectory(tests/openvino)
  endif()
endif()

if(TERCEL_BUILD_TESTS OR TERCEL_BUILD_FUZZER)
  add_subdirectory(tests/fuzz)
endif()

include(cmake/package.cmake)
