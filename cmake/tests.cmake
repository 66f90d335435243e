# A GoogleTest program test-<name> for each folder tests/<name>, with the helpers in tests/support.
set(INSTALL_GTEST OFF)
estoc_require(GTest google/googletest v1.18.0)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.cpp)
add_library(estoc_test_support STATIC ${support_sources} $<TARGET_OBJECTS:estoc_objects>)
target_include_directories(estoc_test_support PUBLIC tests)
target_compile_definitions(estoc_test_support PUBLIC ESTOC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(estoc_test_support
  PUBLIC estoc_internal GTest::gtest_main $<TARGET_NAME_IF_EXISTS:GTest::gmock>)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests tests/*)
list(REMOVE_ITEM folders support)
foreach(folder IN LISTS folders)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/${folder}/*.cpp)
  if(test_sources)
    add_executable(test-${folder} ${test_sources})
    target_link_libraries(test-${folder} PRIVATE estoc_test_support)
    gtest_discover_tests(test-${folder} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
  endif()
endforeach()

target_link_libraries(test-profiler PRIVATE estoc_profiler_parts)
add_library(estoc_profiler_plugin MODULE tests/profiler/plugin/plugin.cpp)
target_link_libraries(estoc_profiler_plugin PRIVATE estoc::estoc estoc_warnings)

estoc_compile_cuda(${PROJECT_SOURCE_DIR}/tests/host/kernels.cu host_kernels.o)
target_sources(test-host PRIVATE host_kernels.o)
target_include_directories(test-host PRIVATE python)
target_include_directories(test-host SYSTEM PRIVATE ${ESTOC_CUDA_INCLUDE}/cccl)
target_link_libraries(test-host PRIVATE estoc::simulated_runtime)

# It lies in a folder of its own, where only the tests that ask for it can find it.
add_library(estoc_fake_driver SHARED tests/runtime/fake_driver/fake_driver.cpp)
target_link_libraries(estoc_fake_driver PRIVATE estoc::headers estoc_warnings)
set_target_properties(estoc_fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake-driver)
add_dependencies(test-runtime estoc_fake_driver)
add_dependencies(test-ops estoc_fake_driver)
add_dependencies(test-conv estoc_fake_driver)

add_library(estoc_host_plugin MODULE tests/support/plugin/plugin.cpp)
target_include_directories(estoc_host_plugin PRIVATE tests)
target_link_libraries(estoc_host_plugin PRIVATE estoc::estoc estoc_warnings)

# The target check-device-code compiles each tests/kernel/*.cu with nvcc, as a header-only user does.
file(GLOB device_sources CONFIGURE_DEPENDS tests/kernel/*.cu)
set(device_objects "")
foreach(source IN LISTS device_sources)
  cmake_path(GET source FILENAME name)
  set(targets 90a)
  if(name STREQUAL "numbers.cu")
    list(APPEND targets 80 86 89 100 120 120a)
  endif()
  list(TRANSFORM targets REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${ESTOC_NVCC} -std=c++20 ${targets}
      -Werror all-warnings -I${PROJECT_SOURCE_DIR}/include -MD -MF ${name}.d -c ${source} -o ${name}.o
    DEPENDS ${source} DEPFILE ${name}.d VERBATIM)
  list(APPEND device_objects ${name}.o)
endforeach()
add_custom_target(check-device-code DEPENDS ${device_objects})
