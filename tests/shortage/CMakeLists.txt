# These replace `operator new`, which hides some mistakes from the sanitizers, so they have a program to themselves.

find_package(GTest REQUIRED)
find_package(pugixml REQUIRED)
include(GoogleTest)

add_executable(tercel_shortage_tests engine_test.cpp shortage.cpp)
target_include_directories(tercel_shortage_tests PRIVATE ../cpp)
target_link_libraries(tercel_shortage_tests PRIVATE tercel::tercel pugixml::pugixml GTest::gtest_main)
if(TERCEL_BUILD_COMPAT)
  target_sources(tercel_shortage_tests PRIVATE stand_ins_test.cpp)
  target_include_directories(tercel_shortage_tests PRIVATE ${PROJECT_SOURCE_DIR}/frontends)
  target_link_libraries(tercel_shortage_tests PRIVATE tercel_libopenvino_c_so_2640 tercel_onnxruntime)
  target_compile_definitions(tercel_shortage_tests PRIVATE TERCEL_MODELS="${PROJECT_SOURCE_DIR}/tests/openvino/models/")
endif()
target_compile_options(tercel_shortage_tests PRIVATE -O0)
set_target_properties(tercel_shortage_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
gtest_discover_tests(tercel_shortage_tests DISCOVERY_MODE PRE_TEST)
