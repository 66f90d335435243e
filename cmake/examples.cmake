# A program example-<stem> for each file in examples/.
enable_language(C)
find_program(ESTOC_NVCC nvcc PATHS ${ESTOC_CUDA_INCLUDE}/../bin NO_DEFAULT_PATH REQUIRED)
find_library(ESTOC_CUDA_RUNTIME libcudart_static.a
  PATHS ${ESTOC_CUDA_LIBRARIES} NO_DEFAULT_PATH REQUIRED)

# Compiles `source` with nvcc into `object`, with code for an H100 and PTX for the simulator.
function(estoc_compile_cuda source object)
  add_custom_command(OUTPUT ${object}
    COMMAND ${ESTOC_NVCC} -std=c++20 -O3 -Werror all-warnings -lineinfo --no-compress
      -gencode=arch=compute_90a,code=[sm_90a,compute_90a] -Xcompiler=-fPIC
      -I${PROJECT_SOURCE_DIR}/include -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source} DEPFILE ${object}.d VERBATIM)
endfunction()

# Links the program `name` from `source`, a .c, .cpp or .cu file. One with kernels gets a twin,
# `name`-simulated, from the same object. Each is a test that must exit with status 0.
function(estoc_add_program name source)
  if(source MATCHES "\\.c$")
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES C_STANDARD 23 C_EXTENSIONS OFF)
    target_link_libraries(${name} PRIVATE estoc::estoc estoc_warnings)
    add_test(NAME ${name} COMMAND ${name})
    return()
  elseif(source MATCHES "\\.cu$")
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    estoc_compile_cuda(${source} ${object})
    add_custom_target(${name}-object DEPENDS ${object})
    add_executable(${name} ${object})
    add_executable(${name}-simulated ${object})
    foreach(program IN ITEMS ${name} ${name}-simulated)
      set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX)
      add_dependencies(${program} ${name}-object)
    endforeach()
    target_link_libraries(${name}-simulated PRIVATE estoc::simulated_runtime)
    add_test(NAME ${name}-simulated COMMAND ${name}-simulated)
    set_tests_properties(${name}-simulated PROPERTIES ENVIRONMENT ESTOC_ARCHITECTURE=90)
    add_test(NAME ${name} COMMAND with-gpu $<TARGET_FILE:${name}>)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  else()
    add_executable(${name} ${source})
    add_test(NAME ${name} COMMAND ${name})
  endif()
  target_link_libraries(${name} PRIVATE estoc::headers estoc_warnings estoc_cuda_runtime)
endfunction()

add_library(estoc_cuda_runtime INTERFACE)
target_link_libraries(estoc_cuda_runtime
  INTERFACE ${ESTOC_CUDA_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS} rt)

add_executable(with-gpu tools/with_gpu.cpp)
target_link_libraries(with-gpu PRIVATE estoc::headers estoc_warnings estoc_cuda_runtime)

file(GLOB example_sources CONFIGURE_DEPENDS examples/*.cu examples/*.cpp examples/*.c)
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM stem)
  estoc_add_program(example-${stem} ${source})
endforeach()

# This one has a kernel and calls the library too. With a GPU present, both must still simulate.
target_link_libraries(example-custom_operation PRIVATE estoc::estoc)
target_link_libraries(example-custom_operation-simulated PRIVATE estoc::estoc)
set_property(TEST example-custom_operation-simulated APPEND PROPERTY ENVIRONMENT ESTOC_DEVICE=sim)
