# `pip install .` builds this. To work on it, use a Python that has nanobind and NumPy:
#
#   cmake -S . -B build -DTERCEL_BUILD_PYTHON=ON -DPython_EXECUTABLE=/path/to/venv/bin/python
#   cmake --build build --target tercel_python
#   PYTHONPATH=build/python /path/to/venv/bin/python -c 'import tercel'

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/tercel)
foreach(file __init__.py _core.pyi _on_gpu.py _operators.py _pictures.py _pipeline.py _results.py _tasks.py py.typed)
  configure_file(tercel/${file} ${package}/${file} COPYONLY)
endforeach()

nanobind_add_module(tercel_python NB_SUPPRESS_WARNINGS
  arrays.cpp device_arrays.cpp frames.cpp interpreter.cpp models.cpp module.cpp operators.cpp pipeline.cpp
  preprocess.cpp request.cpp results.cpp tasks.cpp)
target_link_libraries(tercel_python PRIVATE tercel::tercel Python::NumPy)
set_target_properties(tercel_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  install(TARGETS tercel_python LIBRARY DESTINATION tercel COMPONENT python)
  # A wheel holds no symbolic links, so the library goes in under the name that the loader asks for.
  install(PROGRAMS $<TARGET_FILE:tercel> DESTINATION tercel RENAME $<TARGET_SONAME_FILE_NAME:tercel> COMPONENT python)
endif()
