# Also a project of its own, which gets Tercel as yours might:
#
#   cmake -S examples -B B -DCMAKE_PREFIX_PATH=PREFIX    # installed
#   cmake -S examples -B B -DTERCEL_GIT_URL=URL          # fetched and built along
cmake_minimum_required(VERSION 3.22)
project(tercel_examples LANGUAGES CXX)

if(TERCEL_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tercel GIT_REPOSITORY ${TERCEL_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tercel)
elseif(PROJECT_IS_TOP_LEVEL)
  find_package(tercel 0.1 REQUIRED)
endif()

foreach(example classify run_model detect_then_classify own_decoder custom_operator)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tercel::tercel)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
endforeach()

if(TARGET tercel::media)
  foreach(example detect record)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE tercel::media)
    set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
  endforeach()
endif()
