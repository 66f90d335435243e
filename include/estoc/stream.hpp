// Where a call runs, and where its scratch memory comes from.
#pragma once

#include <cstddef>
#include <functional>

struct CUstream_st;

namespace estoc {

/// A `cudaStream_t` or `CUstream`. Null is the legacy default stream.
using Stream = CUstream_st*;

/// Returns that many bytes on the operands' GPU, aligned to 256 bytes. They must stay valid for
/// the work that the call queues on its stream. A call asks at most once.
using WorkspaceAllocator = std::function<void*(std::size_t bytes)>;

/// For a call that has no other options.
struct RunOptions {
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};  ///< By default, a stream-ordered pool of the library's.
};

}  // namespace estoc
