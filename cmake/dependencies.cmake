# Finds what the build depends on. Nothing that is installed is downloaded.
include(FetchContent)
find_package(Threads REQUIRED)

include(${CMAKE_CURRENT_LIST_DIR}/estoc-cuda.cmake)
find_library(ESTOC_NVRTC libnvrtc.so.13
  PATHS ${estoc_cuda_roots} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH)
if(NOT ESTOC_NVRTC)
  message(FATAL_ERROR "Estoc needs NVRTC 13, but libnvrtc.so.13 is under none of "
    "'${estoc_cuda_roots}'. Set CUDA_HOME to a CUDA 13 toolkit, or install the wheels "
    "nvidia-cuda-nvrtc, -runtime, -crt and -cccl and put their site-packages on CMAKE_PREFIX_PATH.")
endif()
message(STATUS "Found NVRTC: ${ESTOC_NVRTC}")
cmake_path(GET ESTOC_NVRTC PARENT_PATH ESTOC_CUDA_LIBRARIES)
find_path(ESTOC_CUDA_INCLUDE nvrtc.h
  PATHS ${ESTOC_CUDA_LIBRARIES}/../include NO_DEFAULT_PATH REQUIRED)

function(estoc_require package repository tag)
  FetchContent_Declare(${package}
    URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
    SYSTEM FIND_PACKAGE_ARGS CONFIG)
  FetchContent_MakeAvailable(${package})
endfunction()
