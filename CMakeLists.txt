# Builds the library, and on request its Python package, profiler, benchmarks, examples and tests.
cmake_minimum_required(VERSION 3.25)
project(estoc VERSION 0.1.0 LANGUAGES CXX)

option(ESTOC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_TOOLS "Build the profiler and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_EXAMPLES "Build the examples and the simulated runtime" ${PROJECT_IS_TOP_LEVEL})
option(ESTOC_BUILD_PYTHON "Build the Python package" OFF)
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

set(CMAKE_CXX_STANDARD 20)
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
target_compile_features(estoc_headers INTERFACE cxx_std_20)
target_include_directories(estoc_headers INTERFACE include)
target_include_directories(estoc_headers SYSTEM INTERFACE ${ESTOC_CUDA_INCLUDE})

file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
  include/estoc/core/*.hpp include/estoc/isa/*.hpp
  include/estoc/tile/*.hpp include/estoc/kernel/*.hpp)
list(TRANSFORM device_headers PREPEND ${PROJECT_SOURCE_DIR}/include/ OUTPUT_VARIABLE header_paths)
add_custom_command(OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${device_headers}" -DROOT=${PROJECT_SOURCE_DIR}/include
    -DOUTPUT=embedded_headers.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${header_paths} cmake/embed_headers.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/sim/*.cpp src/runtime/*.cpp src/ops/*.cpp)
add_library(estoc_objects OBJECT ${sources} embedded_headers.cpp)
target_include_directories(estoc_objects PUBLIC src)
target_link_libraries(estoc_objects
  PUBLIC estoc::headers ${ESTOC_NVRTC} Threads::Threads ${CMAKE_DL_LIBS} PRIVATE estoc_warnings)

add_library(estoc SHARED)
add_library(estoc::estoc ALIAS estoc)
target_link_libraries(estoc PUBLIC estoc::headers PRIVATE estoc_objects)

# The same code with its internal names reachable. A program links this or estoc::estoc, not both.
add_library(estoc_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(estoc_internal PUBLIC estoc_objects INTERFACE estoc_warnings)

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
