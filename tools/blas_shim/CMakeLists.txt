# The library with BLAS's Fortran symbols.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(estoc_blas SHARED ${sources})
add_library(estoc::blas ALIAS estoc_blas)
target_include_directories(estoc_blas PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(estoc_blas PRIVATE estoc::estoc estoc_warnings)
# Its interface is the standard's, which no version changes.
set_target_properties(estoc_blas PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
estoc_export_only(estoc_blas "[sdcz]*mm_; [sdcz]*rk_; [sdcz]*r2k_; [sdcz]trsm_")
