# Builds the library, and on request its Python package, profiler, benchmarks, examples and tests.
# It is written for GCC 16, but must also build with the older GCC that nvcc 13.0 needs.
cmake_minimum_required(VERSION 4.4)
file(STRINGS include/estoc/estoc.h version REGEX "^#define ESTOC_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(estoc VERSION ${version} LANGUAGES CXX
  DESCRIPTION "Dense linear algebra on NVIDIA GPUs, compiled on first use")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/estoc/estoc.h)

option(ESTOC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_TOOLS "Build the profiler and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_BLAS "Build the library with BLAS's Fortran symbols" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_PYTHON "Build the Python package" OFF)
option(ESTOC_INSTALL "Add the rules for installing" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER "")
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

# The public headers keep to C++20, the last that nvcc and NVRTC 13.0 take.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(cmake/dependencies.cmake)

# Private to each of the project's own targets.
add_library(estoc_warnings INTERFACE)
target_compile_options(estoc_warnings INTERFACE
  -Wall -Wextra -Wpedantic $<$<BOOL:${ESTOC_WARNINGS_AS_ERRORS}>:-Werror>)

add_library(estoc_headers INTERFACE)
add_library(estoc::headers ALIAS estoc_headers)
target_include_directories(estoc_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
estoc_add_header_requirements(estoc_headers)

file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
  include/estoc/core/*.hpp include/estoc/isa/*.hpp
  include/estoc/tile/*.hpp include/estoc/kernel/*.hpp)
list(TRANSFORM device_headers PREPEND ${PROJECT_SOURCE_DIR}/include/ OUTPUT_VARIABLE header_paths)
add_custom_command(OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${device_headers}" -DROOT=${PROJECT_SOURCE_DIR}/include
    -DOUTPUT=embedded_headers.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${header_paths} cmake/embed_headers.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/sim/*.cpp src/runtime/*.cpp src/ops/*.cpp
  src/c_api/*.cpp)
add_library(estoc_objects OBJECT ${sources} embedded_headers.cpp)
target_include_directories(estoc_objects PUBLIC src)
set_source_files_properties(src/runtime/compiler.cpp
  PROPERTIES COMPILE_DEFINITIONS ESTOC_CUDA_INCLUDE="${ESTOC_CUDA_INCLUDE}")
target_link_libraries(estoc_objects
  PUBLIC estoc::headers ${ESTOC_NVRTC} Threads::Threads ${CMAKE_DL_LIBS} PRIVATE estoc_warnings)

# Hidden visibility leaves the standard library's templates exported, so each shared library also
# names its exports, as `patterns` of mangled names.
function(estoc_export_only target patterns)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${patterns}; local: *; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

add_library(estoc SHARED)
add_library(estoc::estoc ALIAS estoc)
target_link_libraries(estoc PUBLIC estoc::headers PRIVATE estoc_objects)
estoc_export_only(estoc "estoc_*; _ZN5estoc*; _ZNK5estoc*; _ZT[ISV]N5estoc*")

# The same code with its internal names reachable. A program links this or estoc::estoc, not both.
add_library(estoc_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(estoc_internal PUBLIC estoc_objects INTERFACE estoc_warnings)

file(GLOB runtime_sources CONFIGURE_DEPENDS tools/simulated_runtime/*.cpp)
add_library(estoc_simulated_runtime SHARED ${runtime_sources})
add_library(estoc::simulated_runtime ALIAS estoc_simulated_runtime)
target_include_directories(estoc_simulated_runtime PRIVATE tools)
target_link_libraries(estoc_simulated_runtime PUBLIC estoc::headers PRIVATE estoc_internal)
target_compile_options(estoc_simulated_runtime
  INTERFACE "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--no-compress;-lineinfo>")
estoc_export_only(estoc_simulated_runtime "cuda*; __cuda*")

# Until 1.0, each minor version may change the C++ ABI.
set_target_properties(estoc estoc_simulated_runtime PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(ESTOC_BUILD_BLAS OR ESTOC_BUILD_TESTS)
  add_subdirectory(tools/blas_shim)
endif()

if(ESTOC_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ESTOC_BUILD_TOOLS OR ESTOC_BUILD_TESTS)
  include(cmake/tools.cmake)
endif()

if(ESTOC_BUILD_EXAMPLES OR ESTOC_BUILD_TESTS)
  enable_testing()
  include(cmake/examples.cmake)
endif()

if(ESTOC_BUILD_TESTS)
  include(cmake/tests.cmake)
  include(cmake/header_tests.cmake)
endif()

if(ESTOC_INSTALL)
  include(cmake/install.cmake)
else()
  set_target_properties(estoc estoc_simulated_runtime estoc_objects PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
