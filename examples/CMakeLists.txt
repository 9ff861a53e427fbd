# Also builds on its own, against an installed Tercel: cmake -S examples -B B -DCMAKE_PREFIX_PATH=P
cmake_minimum_required(VERSION 3.22)
project(tercel_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(tercel REQUIRED)
endif()

foreach(example run_model detect_then_classify own_decoder custom_operator)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tercel::tercel)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
endforeach()
