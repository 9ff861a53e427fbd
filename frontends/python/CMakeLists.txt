# `pip install .` builds this. To work on it, use a Python that has nanobind and NumPy:
#
#   cmake -S . -B build -DTERCEL_BUILD_PYTHON=ON -DPython_EXECUTABLE=/path/to/venv/bin/python
#   cmake --build build --target tercel_python
#   PYTHONPATH=build/python /path/to/venv/bin/python -c 'import tercel'

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/tercel)
file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tercel CONFIGURE_DEPENDS *.py *.pyi *.typed)
foreach(file IN LISTS files)
  configure_file(tercel/${file} ${package}/${file} COPYONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(tercel_python STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(tercel_python PRIVATE tercel::tercel tercel_pictures tercel_streams tercel_support Python::NumPy)
tercel_compile_by_folder(tercel_python)
set_target_properties(tercel_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  install(TARGETS tercel_python LIBRARY DESTINATION tercel COMPONENT python)
  # A wheel holds no symbolic links, so the library goes in under the name that the loader asks for.
  install(PROGRAMS $<TARGET_FILE:tercel> DESTINATION tercel RENAME $<TARGET_SONAME_FILE_NAME:tercel> COMPONENT python)
endif()
