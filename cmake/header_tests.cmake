# The tests of what nvcc makes of the headers.

# Each of tests/programs is built and run as an example is.
file(GLOB program_sources CONFIGURE_DEPENDS tests/programs/*.cu)
foreach(source IN LISTS program_sources)
  cmake_path(GET source STEM stem)
  estoc_add_program(program-${stem} ${source})
endforeach()

# Each of tests/mistakes must fail to compile. Its `// error:` is a pattern for the compiler's first
# error, and its `// flags:` replace the right ones.
file(GLOB mistakes CONFIGURE_DEPENDS tests/mistakes/*.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mistakes})
foreach(source IN LISTS mistakes)
  cmake_path(GET source STEM stem)
  file(READ ${source} text)
  set(flags -std=c++20 -gencode=arch=compute_90a,code=sm_90a)
  if(text MATCHES "// flags: ([^\n]*)")
    separate_arguments(flags UNIX_COMMAND ${CMAKE_MATCH_1})
  endif()
  string(REGEX MATCH "// error: ([^\n]*)" line "${text}")
  add_test(NAME Mistake.${stem}
    COMMAND ${ESTOC_NVCC} ${flags} -I${PROJECT_SOURCE_DIR}/include -c ${source} -o /dev/null)
  set_tests_properties(Mistake.${stem} PROPERTIES
    PASS_REGULAR_EXPRESSION "^(In file included[^\n]*\n( +from [^\n]*\n)*)?[^\n]*error[^\n]*${CMAKE_MATCH_1}")
endforeach()
