find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercel_cli ${sources})
tercel_compile_by_folder(tercel_cli)
target_include_directories(tercel_cli PRIVATE .)
target_link_libraries(tercel_cli PRIVATE
  tercel::media tercel_support CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  ${CMAKE_DL_LIBS})
# Parsing the command line needs no speed, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tercel_cli PROPERTIES
  OUTPUT_NAME tercel
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH $ORIGIN/${library_folder})

install(TARGETS tercel_cli)
