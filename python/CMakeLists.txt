# The Python package: laid out in <build>/python/estoc, and installed into a wheel.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/estoc)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_native NB_STATIC NOMINSIZE NB_DOMAIN estoc ${sources})
set_target_properties(nanobind-static PROPERTIES SYSTEM ON)
target_link_libraries(_native PRIVATE estoc::estoc estoc_warnings)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
estoc_export_only(_native PyInit__native)

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  estoc/*.py estoc/*.pyi estoc/py.typed)
foreach(file IN LISTS files)
  configure_file(${file} ${file} COPYONLY)
endforeach()

# The headers lie in the package, where estoc.include_dir() looks for them.
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)

if(SKBUILD)
  # NVRTC comes from NVIDIA's wheel beside this one, or else from the toolkit that the build used.
  # A wheel that the build used may lie in a temporary folder, so its path is not recorded.
  set_property(TARGET estoc PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib)
  if(NOT ESTOC_CUDA_LIBRARIES MATCHES "/nvidia/cu13/lib$")
    set_property(TARGET estoc APPEND PROPERTY INSTALL_RPATH ${ESTOC_CUDA_LIBRARIES})
  endif()
  # A wheel holds no links, so the library's one file is named by its soname.
  set_property(TARGET estoc PROPERTY VERSION)
  install(TARGETS _native LIBRARY DESTINATION estoc COMPONENT python)
  install(TARGETS estoc LIBRARY DESTINATION estoc COMPONENT python NAMELINK_SKIP)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION estoc COMPONENT python)
  install(DIRECTORY estoc DESTINATION . COMPONENT python PATTERN __pycache__ EXCLUDE)
endif()
