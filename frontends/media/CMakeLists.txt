find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libav REQUIRED IMPORTED_TARGET GLOBAL libavcodec libavformat libavutil libswresample libswscale)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tercel_media ${TERCEL_LIBRARY_TYPE} ${sources})
add_library(tercel::media ALIAS tercel_media)
tercel_compile_by_folder(tercel_media)
target_link_libraries(tercel_media
  PUBLIC tercel::tercel
  PRIVATE $<BUILD_INTERFACE:tercel_pictures> $<BUILD_INTERFACE:tercel_streams> $<BUILD_INTERFACE:tercel_support>
          $<BUILD_INTERFACE:PkgConfig::libav> fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
if(TERCEL_LIBRARY_TYPE STREQUAL STATIC)
  target_sources(tercel_media PRIVATE $<TARGET_OBJECTS:tercel_pictures> $<TARGET_OBJECTS:tercel_streams>)
  target_link_libraries(tercel_media PRIVATE $<INSTALL_INTERFACE:PkgConfig::tercel_media_needs>)
endif()
# It is never unloaded, since a camera's receiving thread may stay in it. It has a RUNPATH, since the loader would search
# an RPATH for each of the hundred libraries behind libav, at every start.
target_link_options(tercel_media PRIVATE LINKER:--enable-new-dtags LINKER:-Bsymbolic-functions LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tercel_media PROPERTIES
  OUTPUT_NAME tercel-media
  EXPORT_NAME media
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH $ORIGIN
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(plugins.cmake)
