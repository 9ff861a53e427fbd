option(TERCEL_BUNDLED_VIPS "Take libvips' modules from beside its plugin, where scripts/bundle puts them" OFF)
mark_as_advanced(TERCEL_BUNDLED_VIPS)

# Builds ../pictures/`name` as a plugin that links the pkg-config modules after it. See ../pictures/plugins.h.
function(tercel_picture_plugin name)
  set(plugin tercel_${name})
  pkg_check_modules(${plugin}_needs REQUIRED IMPORTED_TARGET GLOBAL ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ../pictures/${name}/*.cpp)
  if(TERCEL_LIBRARY_TYPE STREQUAL STATIC)
    target_sources(tercel_media PRIVATE ${sources})
    target_link_libraries(tercel_media PRIVATE $<BUILD_INTERFACE:PkgConfig::${plugin}_needs>)
    return()
  endif()

  add_library(${plugin} MODULE ${sources})
  tercel_compile_by_folder(${plugin})
  target_link_libraries(${plugin} PRIVATE tercel_pictures tercel::tercel PkgConfig::${plugin}_needs)
  target_link_options(${plugin} PRIVATE ${TERCEL_USE_RPATH} LINKER:--as-needed)
  set_target_properties(${plugin} PROPERTIES
    OUTPUT_NAME ${plugin}-${PROJECT_VERSION}
    INSTALL_RPATH $ORIGIN/..
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tercel)
  target_compile_definitions(tercel_media PRIVATE TERCEL_PLUGIN_VERSION="${PROJECT_VERSION}")
  add_dependencies(tercel_media ${plugin})
  install(TARGETS ${plugin} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tercel)
endfunction()

tercel_picture_plugin(codecs lcms2 libheif>=1.13 libtiff-4>=4.5)
tercel_picture_plugin(vips vips>=8.14)
if(TERCEL_BUNDLED_VIPS)
  target_compile_definitions(tercel_vips PRIVATE TERCEL_BUNDLED_VIPS)
endif()
