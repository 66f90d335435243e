# The profiler, and a program bench-<stem> for each bench/<stem>.cpp.
estoc_require(CLI11 CLIUtils/CLI11 v2.7.2)
estoc_require(fmt fmtlib/fmt 12.2.0)
estoc_require(nlohmann_json nlohmann/json v3.12.0)

file(GLOB_RECURSE profiler_sources CONFIGURE_DEPENDS tools/profiler/*.cpp)
list(FILTER profiler_sources EXCLUDE REGEX "/main.cpp$")
add_library(estoc_profiler_parts STATIC ${profiler_sources})
target_include_directories(estoc_profiler_parts PUBLIC tools)
target_link_libraries(estoc_profiler_parts PUBLIC estoc_internal PRIVATE nlohmann_json::nlohmann_json)
add_executable(estoc-profiler tools/profiler/main.cpp)
target_link_libraries(estoc-profiler PRIVATE estoc_profiler_parts)
target_compile_definitions(estoc-profiler PRIVATE ESTOC_VERSION="${PROJECT_VERSION}")
# A plug-in must find the program's own manifest, and not another in libestoc.so.
set_target_properties(estoc-profiler PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(estoc-profiler PRIVATE estoc_objects)

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
foreach(source IN LISTS bench_sources)
  cmake_path(GET source STEM stem)
  add_executable(bench-${stem} ${source})
  target_link_libraries(bench-${stem} PRIVATE estoc_profiler_parts CLI11::CLI11 fmt::fmt-header-only)
endforeach()
