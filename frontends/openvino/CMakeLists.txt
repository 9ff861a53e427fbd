# Stand-ins for OpenVINO's C libraries. The build tree has them where an installation does, in lib/tercel/compat.

find_package(fmt REQUIRED)
find_package(pugixml REQUIRED)

set(built ${PROJECT_BINARY_DIR}/lib/tercel/compat)
set(installed ${CMAKE_INSTALL_LIBDIR}/tercel/compat)
add_custom_target(tercel_openvino)

file(GLOB ie_sources CONFIGURE_DEPENDS *.cpp ie/*.cpp)
file(GLOB ov_sources CONFIGURE_DEPENDS ov/*.cpp)
list(FILTER ie_sources EXCLUDE REGEX "/release.cpp$")
foreach(api ie ov)
  add_library(tercel_${api} OBJECT ${${api}_sources})
  tercel_compile_by_folder(tercel_${api})
  target_include_directories(tercel_${api} PRIVATE . include)
  target_link_libraries(tercel_${api} PUBLIC tercel::tercel tercel_support fmt::fmt pugixml::pugixml)
endforeach()

# NUMBERING is that of ov_element_type_e. A library without one has only the ie_* functions.
function(add_stand_in name release)
  cmake_parse_arguments("" "" NUMBERING "" ${ARGN})
  string(MAKE_C_IDENTIFIER tercel_${name} target)
  add_library(${target} SHARED release.cpp)
  target_link_libraries(${target} PRIVATE tercel_ie)
  if(DEFINED _NUMBERING)
    target_link_libraries(${target} PRIVATE tercel_ov)
  else()
    set(_NUMBERING 0)
  endif()
  target_include_directories(${target} INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE
    TERCEL_BUILD_STRING="${release}-Tercel-${PROJECT_VERSION}" TERCEL_TYPE_NUMBERING=${_NUMBERING})
  # It is never unloaded, since a callback may still be returning through it when a client closes it.
  target_link_options(${target} PRIVATE ${TERCEL_USE_RPATH} LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${built}
    INSTALL_RPATH $ORIGIN/../..
    BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION ${installed})
  add_dependencies(tercel_openvino ${target})
endfunction()

# To serve another release, add its line. Numbering 0 lasted until 2024.0, 1 until 2025.0, and 2 is in 2025.2 and later.
add_stand_in(libinference_engine_c_api.so 2023.0.1)
add_stand_in(libopenvino_c.so 2023.0.1)
add_stand_in(libopenvino_c.so.2301 2023.0.1 NUMBERING 0)
add_stand_in(libopenvino_c.so.2460 2024.6.0 NUMBERING 1)
add_stand_in(libopenvino_c.so.2640 2026.4.0 NUMBERING 2)

# Rust's crates look for these two beside the library.
configure_file(plugins.xml ${built}/plugins.xml COPYONLY)
file(CREATE_LINK libopenvino_c.so ${built}/libopenvino.so SYMBOLIC)
install(FILES plugins.xml ${built}/libopenvino.so DESTINATION ${installed})
install(DIRECTORY include/c_api TYPE INCLUDE)
