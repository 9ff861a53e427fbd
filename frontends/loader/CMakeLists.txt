add_library(tercel_audit MODULE auditor.cpp)
# A sanitizer's runtime has to be loaded first, and an auditor is loaded apart from the program.
target_compile_options(tercel_audit PRIVATE -fno-sanitize=all)
target_link_options(tercel_audit PRIVATE -fno-sanitize=all LINKER:--as-needed)
set_target_properties(tercel_audit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tercel)
install(TARGETS tercel_audit LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tercel)
