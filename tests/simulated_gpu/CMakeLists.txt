# A plugin that plays a GPU on the host. Like the real one, it uses nothing of libtercel's but headers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tercel_simulated_gpu SHARED ${sources})
tercel_compile_by_folder(tercel_simulated_gpu)
target_include_directories(tercel_simulated_gpu PUBLIC
  ${PROJECT_SOURCE_DIR}/tests $<TARGET_PROPERTY:tercel_objects,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tercel_simulated_gpu PRIVATE TERCEL_VERSION="${PROJECT_VERSION}")
set_target_properties(tercel_simulated_gpu PROPERTIES
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(tercel_tests PRIVATE tercel_simulated_gpu)
