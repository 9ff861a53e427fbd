find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /tests/cpp/media/)
add_executable(tercel_tests ${sources})
tercel_compile_by_folder(tercel_tests)
target_include_directories(tercel_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tercel_tests PRIVATE tercel_objects tercel_streams GTest::gmock GTest::gtest_main)
target_compile_definitions(tercel_tests PRIVATE TERCEL_ROOT="${PROJECT_SOURCE_DIR}")
# Test bodies only call the engine, and optimising them would double the time to build.
target_compile_options(tercel_tests PRIVATE -O0)
set_target_properties(tercel_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
gtest_discover_tests(tercel_tests DISCOVERY_MODE PRE_TEST)

if(TARGET tercel::media)
  add_subdirectory(media)
endif()
