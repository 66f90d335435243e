# Installs the libraries, the headers and the profiler, with files for find_package and pkg-config.
# None of them names the prefix, so the installed folder may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/estoc)
set_target_properties(estoc_headers PROPERTIES EXPORT_NAME headers)
set_target_properties(estoc_simulated_runtime PROPERTIES EXPORT_NAME simulated_runtime)
set_property(TARGET estoc estoc_simulated_runtime
  APPEND PROPERTY INSTALL_RPATH ${ESTOC_CUDA_LIBRARIES})
install(TARGETS estoc estoc_headers estoc_simulated_runtime EXPORT estoc-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/estoc TYPE INCLUDE)

if(TARGET estoc_blas)
  set_target_properties(estoc_blas PROPERTIES EXPORT_NAME blas INSTALL_RPATH $ORIGIN)
  install(TARGETS estoc_blas EXPORT estoc-targets)
endif()

if(TARGET estoc-profiler)
  file(RELATIVE_PATH libraries_from_programs
    ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET estoc-profiler
    APPEND PROPERTY INSTALL_RPATH $ORIGIN/${libraries_from_programs} ${ESTOC_CUDA_LIBRARIES})
  install(TARGETS estoc-profiler)
endif()

configure_file(cmake/estoc-config.cmake.in package/estoc-config.cmake @ONLY)
write_basic_package_version_file(package/estoc-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT estoc-targets NAMESPACE estoc:: DESTINATION ${package_folder})
install(FILES cmake/estoc-cuda.cmake ${PROJECT_BINARY_DIR}/package/estoc-config.cmake
  ${PROJECT_BINARY_DIR}/package/estoc-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH libraries_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH headers_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/estoc.pc.in package/estoc.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/estoc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
