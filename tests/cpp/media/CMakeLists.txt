# A program of its own, since it sees the libraries as a user does.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercel_media_tests ${sources})
tercel_compile_by_folder(tercel_media_tests)
target_include_directories(tercel_media_tests PRIVATE ..)
target_link_libraries(tercel_media_tests PRIVATE tercel::media PkgConfig::libav GTest::gmock GTest::gtest_main)
target_compile_options(tercel_media_tests PRIVATE -O0)
set_target_properties(tercel_media_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
gtest_discover_tests(tercel_media_tests DISCOVERY_MODE PRE_TEST)
