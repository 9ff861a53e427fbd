# Parsing the standard library and instantiating its templates takes longer than compiling a typical source file here,
# so a folder's sources are compiled as one. Names in anonymous namespaces must therefore be unique within a folder.
# CMake leaves out any source that has compiler options of its own.
function(tercel_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TERCEL_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
endfunction()

# GCC takes an included source for a header, whose classes should not use an anonymous namespace.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
