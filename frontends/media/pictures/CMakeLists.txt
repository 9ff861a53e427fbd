# libav loads libjpeg and libpng anyway. What is slow to load goes into a plugin, which JPEG, PNG and video never need.
pkg_check_modules(common_pictures REQUIRED IMPORTED_TARGET GLOBAL libexif libjpeg libpng)
pkg_check_modules(other_pictures REQUIRED IMPORTED_TARGET GLOBAL lcms2 libheif>=1.13 libjxl libtiff-4>=4.5 vips>=8.14)
target_link_libraries(tercel_media PRIVATE $<BUILD_INTERFACE:PkgConfig::common_pictures>)

option(TERCEL_BUNDLED_VIPS "Take libvips' modules from beside the plugin, where scripts/bundle puts them" OFF)
mark_as_advanced(TERCEL_BUNDLED_VIPS)

file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.cpp)
if(TERCEL_LIBRARY_TYPE STREQUAL STATIC)
  target_sources(tercel_media PRIVATE ${plugin_sources})
  target_link_libraries(tercel_media PRIVATE $<BUILD_INTERFACE:PkgConfig::other_pictures>)
  return()
endif()

add_library(tercel_pictures MODULE ${plugin_sources} decoding.cpp formats.cpp)
tercel_compile_by_folder(tercel_pictures)
target_include_directories(tercel_pictures PRIVATE ${PROJECT_SOURCE_DIR}/frontends)
target_compile_definitions(tercel_pictures PRIVATE $<$<BOOL:${TERCEL_BUNDLED_VIPS}>:TERCEL_BUNDLED_VIPS>)
target_link_libraries(tercel_pictures PRIVATE
  tercel::tercel fmt::fmt PkgConfig::common_pictures PkgConfig::libav PkgConfig::other_pictures)
target_link_options(tercel_pictures PRIVATE ${TERCEL_USE_RPATH} LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(tercel_pictures PROPERTIES
  OUTPUT_NAME tercel_pictures-${PROJECT_VERSION}
  INSTALL_RPATH $ORIGIN/..
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tercel)
target_compile_definitions(tercel_media PRIVATE TERCEL_PICTURE_PLUGIN="tercel/libtercel_pictures-${PROJECT_VERSION}.so")
add_dependencies(tercel_media tercel_pictures)
install(TARGETS tercel_pictures LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tercel)
