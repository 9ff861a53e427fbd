# What the command and the Python module share of reading cameras. It has no libav in it, since each brings its own.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tercel_streams STATIC EXCLUDE_FROM_ALL ${sources})
tercel_compile_by_folder(tercel_streams)
target_include_directories(tercel_streams PUBLIC ..)
