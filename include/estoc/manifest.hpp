// The list of ready operations from which a call picks one, whatever they compute.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "estoc/core/data_type.hpp"
#include "estoc/error.hpp"

namespace estoc {

/// What an operation takes, and how it works. A field that does not apply is empty or zero.
struct ESTOC_API OperationDescription {
  std::string name = {};
  std::string kind = {};  ///< The call that it serves, such as "gemm".
  std::vector<DataType> types = {};
  std::vector<DataType> out_types = {};
  /// A letter for each operand, the result last: "rcr" is row-major, column-major, row-major.
  std::vector<std::string> layouts = {};
  std::vector<int> architectures = {};  ///< Ten times the compute capability.
  std::array<int, 3> tile = {};
  std::array<int, 2> cluster = {};
  int stages = 0;
  int warps = 0;
  int shared_bytes = 0;
  std::string loop = {};
  std::string split = {};
  std::string config = {};  ///< As C++.

  /// A line for each field that is set.
  [[nodiscard]] std::string text() const;
};

/// An operation passes if it meets every field that is set. In a pattern, `*` stands for any text.
struct OperationFilter {
  std::string name = {};  ///< A pattern for the whole name.
  std::optional<DataType> type = {};
  std::optional<DataType> out_type = {};
  std::string layouts = {};  ///< A pattern, such as "rc*".
  int architecture = 0;
  std::array<int, 3> tile = {};  ///< A side of zero stands for any.
};

/// One way to compute a kind of problem. Each kind derives a class that knows its operands.
class ESTOC_API Operation {
 public:
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Stages and shared memory are those on `architecture` if it runs there, else on its first.
  [[nodiscard]] OperationDescription describe(int architecture = 0) const;

  [[nodiscard]] bool passes(const OperationFilter& filter) const;

 protected:
  /// A name has 1 to 128 letters, digits and underscores.
  Operation(std::string kind, std::string name);

  /// All of the description but the name and the kind.
  [[nodiscard]] virtual OperationDescription details(int /*architecture*/) const { return {}; }

 private:
  std::string kind_;
  std::string name_;
};

/// The operations of one kind. Any thread may use it. Nothing is removed, so pointers stay valid.
class ESTOC_API Manifest {
 public:
  /// In the order in which they were appended.
  [[nodiscard]] std::vector<const Operation*> operations() const;
  [[nodiscard]] std::vector<const Operation*> operations(const OperationFilter& filter) const;

  /// Null if no operation has that name. It also finds variants that `operations` does not list.
  [[nodiscard]] const Operation* find(std::string_view name) const;

 protected:
  Manifest() = default;
  ~Manifest() = default;

  /// Refuses a repeated name. Every thread's later calls choose again.
  const Operation& add(std::unique_ptr<const Operation> operation);

 private:
  [[nodiscard]] virtual const Operation* unlisted(std::string_view /*name*/) const { return {}; }

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<const Operation>> operations_;
};

/// The manifest of each kind of operation.
ESTOC_API std::vector<const Manifest*> manifests();

/// Loads a shared library, and calls its `estoc_add_operations`. Loading it again does nothing.
ESTOC_API void load_plugin(const std::string& path);

}  // namespace estoc

/// What a plug-in defines, to append its operations. It may throw.
extern "C" ESTOC_API void estoc_add_operations();
