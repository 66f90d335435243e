# Where CUDA may be, and what Estoc's headers need. Both the build and the installed package use it.

# A CUDA 13 toolkit, or else NVIDIA's wheels in a site-packages folder on CMAKE_PREFIX_PATH. CMake's
# own FindCUDAToolkit does not serve: it needs nvcc, and the wheels have no libnvrtc.so.
if(NOT DEFINED ESTOC_CUDA_TOOLKITS)
  set(ESTOC_CUDA_TOOLKITS ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} /usr/local/cuda)
endif()
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE estoc_cuda_roots)
list(PREPEND estoc_cuda_roots ${ESTOC_CUDA_TOOLKITS})

# These depend on the machine that uses the headers, so none of them is exported.
function(estoc_add_header_requirements target)
  # A project in C has no C++ compiler to ask, even if Estoc's own folder has.
  target_compile_features(${target} INTERFACE
    $<BUILD_INTERFACE:$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>>
    $<BUILD_INTERFACE:$<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_20>>)
  # nvcc has its own headers, which another toolkit's must not replace.
  if(ESTOC_CUDA_INCLUDE)
    target_include_directories(${target} SYSTEM
      INTERFACE "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:C,CXX>:${ESTOC_CUDA_INCLUDE}>>")
  endif()
endfunction()
