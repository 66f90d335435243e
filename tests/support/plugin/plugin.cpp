// The plug-in that tests load. Both of its operations run on the host.
#include "support/host_gemm.hpp"

void estoc_add_operations() {
  using estoc::testing::HostGemm;
  estoc::gemm_manifest().append(std::make_unique<HostGemm>("host_eager", 0));
  estoc::gemm_manifest().append(std::make_unique<HostGemm>("host_by_name", INFINITY));
}
