# The decisions about video and cameras that C++ and the Python module share. It has no libav in it, since each brings
# its own. Whoever links it links libtercel too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tercel_streams STATIC EXCLUDE_FROM_ALL ${sources})
tercel_compile_by_folder(tercel_streams)
target_include_directories(tercel_streams PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
