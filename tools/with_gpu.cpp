// Runs a program if the current GPU can run sm_90a code. Otherwise CTest is told to skip it.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdio>

int main(int count, char** arguments) {
  constexpr int skipped = 77;
  if (count < 2) {
    std::fputs("usage: with-gpu PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  int major = 0;
  const cudaError_t status = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (major != 9) {
    std::printf("skipped: %s\n",
                status == cudaSuccess ? "the GPU is not a Hopper" : cudaGetErrorString(status));
    return skipped;
  }
  execv(arguments[1], arguments + 1);
  std::perror(arguments[1]);
  return 1;
}
