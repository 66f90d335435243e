// Makes the matrix that each solver needs, and rebuilds it from the results.
#include "linalg/solver_case.hpp"

#include <deque>

#include "runtime/views.hpp"

namespace estoc::testing {
namespace {

using linalg::Solver;

struct Matrix {
  Matrix(int64_t rows, int64_t columns, const auto& element) : rows(rows), columns(columns) {
    for (int64_t at = 0; at < rows * columns; ++at)
      elements.push_back(element(at / columns, at % columns));
  }

  Exact operator()(int64_t row, int64_t column) const { return elements[row * columns + column]; }

  Matrix operator*(const Matrix& other) const {
    return {rows, other.columns, [&](int64_t i, int64_t j) {
              Exact sum = 0;
              for (int64_t k = 0; k < columns; ++k) sum += (*this)(i, k) * other(k, j);
              return sum;
            }};
  }

  Matrix operator-(const Matrix& other) const {
    return {rows, columns, [&](int64_t i, int64_t j) { return (*this)(i, j) - other(i, j); }};
  }

  [[nodiscard]] Matrix adjoint() const {
    return {columns, rows, [&](int64_t i, int64_t j) { return std::conj((*this)(j, i)); }};
  }

  /// One triangle of the first rows and columns, with zeros in the other.
  [[nodiscard]] Matrix triangle(bool upper, bool unit, int64_t height, int64_t width) const {
    return {height, width, [&](int64_t i, int64_t j) {
              return i == j && unit ? 1 : i == j || (j > i) == upper ? (*this)(i, j) : 0;
            }};
  }

  /// The greatest sum along a column. It is NaN if any element is.
  [[nodiscard]] long double norm() const {
    long double greatest = 0;
    for (int64_t j = 0; j < columns && !std::isnan(greatest); ++j) {
      long double sum = 0;
      for (int64_t i = 0; i < rows; ++i) sum += std::abs((*this)(i, j));
      if (!(sum <= greatest)) greatest = sum;
    }
    return greatest;
  }

  /// Undoes the exchanges.
  void unpivot(const std::vector<int>& pivots) {
    for (int64_t k = std::ssize(pivots) - 1; k >= 0; --k) {
      for (int64_t j = 0; j < columns; ++j)
        std::swap(elements[k * columns + j], elements.at((pivots[k] - 1) * columns + j));
    }
  }

  int64_t rows;
  int64_t columns;
  std::vector<Exact> elements;
};

Matrix identity(int64_t rows, int64_t columns) {
  return {rows, columns, [](int64_t i, int64_t j) { return Exact(i == j ? 1 : 0); }};
}

/// The product of the reflectors and `c`.
Matrix reflected(const Matrix& packed, const Matrix& tau, Matrix c) {
  for (int64_t k = tau.columns - 1; k >= 0; --k) {
    const auto v = [&](int64_t i) { return i == k ? 1 : packed(i, k); };
    for (int64_t j = 0; j < c.columns; ++j) {
      Exact weight = 0;
      for (int64_t i = k; i < c.rows; ++i) weight += std::conj(v(i)) * c(i, j);
      for (int64_t i = k; i < c.rows; ++i)
        c.elements[i * c.columns + j] -= tau(0, k) * v(i) * weight;
    }
  }
  return c;
}

/// An operand or a result, of one to three axes after the batch's two. Integers lie in floats.
struct Array {
  Array(const ArrayView& like, const Storage& storage)
      : rank(like.rank),
        type(like.type),
        numbers(type == DataType::i32 ? DataType::f32 : type,
                {1, like.extents[0], rank > 3 ? like.extents[2] : 1,
                 rank > 2 ? like.extents[rank - 1] : 1},
                storage) {}

  ArrayView view() {
    ArrayView own = runtime::swap_axes(numbers.view(), 0, 1);
    own.type = type;
    while (own.rank > rank) own = runtime::remove_axis(own, std::min(2, own.rank - 1));
    return own;
  }

  [[nodiscard]] Matrix matrix(int64_t index) const {
    const Index& extents = numbers.array.extents();
    return {extents[2], extents[3],
            [&](int64_t i, int64_t j) { return numbers.at({0, index, i, j}); }};
  }

  [[nodiscard]] std::vector<int> integers(int64_t index) const {
    std::vector<int> all;
    for (const Exact bits : matrix(index).elements) all.push_back(int(bits.real() / 0x1p-149L));
    return all;
  }

  void set(int64_t index, const Matrix& values, bool conjugated) {
    for (int64_t at = 0; at < std::ssize(values.elements); ++at) {
      const Exact value = conjugated ? std::conj(values.elements[at]) : values.elements[at];
      for (int64_t part = 0; part < numbers.array.extents()[4]; ++part) {
        numbers.array.set({0, index, at / values.columns, at % values.columns, part},
                          double(part == 0 ? value.real() : value.imag()));
      }
    }
  }

  int rank;
  DataType type;
  Numbers numbers;
};

class Trial {
 public:
  explicit Trial(const SolverCase& given)
      : given_(given),
        options_(given.options),
        call_(studied(given.solver, given.type, given.batch, given.rows, given.columns, given.sides,
                      options_)),
        m_(given.rows),
        n_(given.columns),
        k_(std::min(m_, n_)),
        a_at_(given.solver == Solver::cholesky_solve ? 1 : 0) {}

  ::testing::AssertionResult run() {
    for (std::size_t index = 0; index < call_.in.size(); ++index) {
      ArrayView like = call_.in[index];
      const bool is_sides = index != a_at_ && like.rank == 4;
      if (given_.shares_matrix && !is_sides) like.extents[0] = 1;
      Storage storage = given_.in;
      storage.conjugated &= is_complex(like.type);
      Array& array = in_.emplace_back(like, storage);
      for (int64_t at = 0; at < like.extents[0]; ++at)
        array.set(at, made(index, at, array.matrix(at)), storage.conjugated);
      call_.in[index] = array.view();
    }
    call_.out = linalg::results(call_);
    for (ArrayView& view : call_.out) {
      const bool is_nothing = view.rank == 1;
      Array& array = out_.emplace_back(is_nothing ? call_.in[0] : view, given_.out);
      if (!is_nothing) view = array.view();
    }
    linalg::run(call_);
    for (std::size_t index = 0; index < out_.size(); ++index) {
      if (call_.out[index].rank > 1) out_[index].numbers.array.fetch();
      if (!out_[index].numbers.array.guards_intact()) result_ = failure() << "a guard was written";
    }
    for (int64_t index = 0; index < given_.batch; ++index) check(index);
    return result_;
  }

 private:
  [[nodiscard]] ::testing::AssertionResult failure() const {
    const Explanation plan = linalg::explain(call_);
    return ::testing::AssertionFailure()
           << name_of(given_.solver) << " of " << name_of(given_.type) << " " << m_ << "x" << n_
           << " with " << given_.sides << " sides, by "
           << (plan.chosen ? plan.chosen->description + " " + plan.chosen->config
                           : plan.description)
           << ": ";
  }

  Exact draw() {
    const auto real = [&] {
      return (long double)random_.between(-999'999'999, 999'999'999) / 1e9L;
    };
    return {real(), is_complex(given_.type) ? real() : 0};
  }

  /// A triangle that is not read holds NaN.
  Matrix made(std::size_t input, int64_t index, const Matrix& like) {
    using enum Solver;
    const Solver solver = given_.solver;
    if (input != a_at_) {
      const bool is_line = call_.in[input].rank == 3;
      const Matrix a = in_.empty() || !is_line ? like : in_[0].matrix(index);
      return {like.rows, like.columns, [&](int64_t /*i*/, int64_t j) -> Exact {
                if (!is_line) return draw() * (long double)given_.scale;
                if (solver == lu_solve) return 0x1p-149L * random_.between(j + 1, n_);
                long double square = 1;
                for (int64_t i = j + 1; i < m_; ++i) square += std::norm(a(i, j));
                return 2 / square;
              }};
    }
    const bool has_triangle = solver <= cholesky_solve || solver == solve_triangular;
    const long double off_diagonal = has_triangle || solver == lu_solve ? 1.0L / n_ : 1;
    return {m_, n_, [&](int64_t i, int64_t j) -> Exact {
              if (has_triangle && (i == j ? options_.unitriangular : (j > i) != options_.upper))
                return {NAN, NAN};
              const bool is_unscaled = solver == householder_product || options_.unitriangular ||
                                       (solver == lu_solve && i > j);
              const long double scale = is_unscaled ? 1 : given_.scale;
              if (i == j && solver <= cholesky_solve) return (3 + draw().real()) * scale;
              const bool dominates = i == j && (off_diagonal < 1 || !options_.pivot);
              return (draw() * off_diagonal + Exact(dominates ? 2 * off_diagonal * n_ + 1 : 0)) *
                     scale;
            }};
  }

  void expect_small(const char* what, const Matrix& residual, long double size) {
    const long double epsilon = real_type(given_.type) == DataType::f32 ? 0x1p-24 : 0x1p-53;
    const long double error = residual.norm();
    const long double ratio = error / (size * epsilon * std::max(m_, n_));
    if (result_ && error != 0 && !(ratio < 30))
      result_ = failure() << what << " has ratio " << double(ratio);
  }

  void expect_solution(const Matrix& a, const Matrix& x, const Matrix& b) {
    expect_small("the solution", (options_.left ? a * x : x * a) - b, a.norm() * x.norm());
  }

  void expect_qr(const Matrix& a, const Matrix& q, const Matrix& r) {
    expect_small("q @ r", q * r - a, a.norm());
    expect_small("q.H @ q", q.adjoint() * q - identity(q.columns, q.columns), 1);
    expect_small("r's lower triangle", r - r.triangle(true, false, r.rows, n_), 0);
  }

  [[nodiscard]] Matrix lu_product(const Matrix& lu, const std::vector<int>& pivots) const {
    Matrix product = lu.triangle(false, true, m_, k_) * lu.triangle(true, false, k_, n_);
    product.unpivot(pivots);
    return product;
  }

  void check_least_squares(const Matrix& a, const Matrix& x, const Matrix& b, int64_t index) {
    const Matrix rest = b - a * x;
    if (m_ <= n_) expect_solution(a, x, b);
    if (m_ < n_) {
      // The least solution is orthogonal to the null space: nothing is left after projecting it.
      Matrix left = x;
      std::vector<Matrix> basis;
      for (int64_t row = 0; row < m_; ++row) {
        Matrix next(n_, 1, [&](int64_t j, int64_t) { return std::conj(a(row, j)); });
        for (const Matrix& one : basis) next = next - one * (one.adjoint() * next);
        const long double length = std::sqrt((next.adjoint() * next)(0, 0).real());
        for (Exact& element : next.elements) element /= length;
        left = left - next * (next.adjoint() * left);
        basis.push_back(next);
      }
      expect_small("the part in the null space", left, x.norm() * n_ / (n_ - m_));
    }
    if (m_ <= n_) return;
    const long double size = a.norm() * x.norm() + b.norm();
    expect_small("a.H @ residual", a.adjoint() * rest, a.adjoint().norm() * size);
    const Matrix squares = rest.adjoint() * rest;
    if (given_.scale != 1) return;
    expect_small("the residuals",
                 out_[1].matrix(index) -
                     Matrix(1, b.columns, [&](int64_t, int64_t j) { return squares(j, j); }),
                 size * size / m_);
  }

  void check(int64_t index) {
    const int64_t own = given_.shares_matrix ? 0 : index;
    const Matrix a = in_[a_at_].matrix(own);
    const Matrix b = in_[a_at_ == 1 ? 0 : in_.size() - 1].matrix(index);
    const Matrix out = out_[0].matrix(index);
    const auto square = [&](const Matrix& factor) {
      return options_.upper ? factor.adjoint() * factor : factor * factor.adjoint();
    };
    const auto triangle = [&] {
      return a.triangle(options_.upper, options_.unitriangular, n_, n_);
    };
    if (gives_info(given_.solver) && result_ && out_.back().integers(own)[0] != 0)
      result_ = failure() << "info is " << out_.back().integers(own)[0];
    switch (given_.solver) {
      case Solver::cholesky:
        expect_small("the product",
                     square(out).triangle(options_.upper, false, n_, n_) - triangle(),
                     triangle().norm());
        return expect_small("the other triangle", out - out.triangle(options_.upper, false, n_, n_),
                            0);
      case Solver::cholesky_solve:
        return expect_solution(square(triangle()), out, b);
      case Solver::lu_factor:
        for (const Exact element : out.triangle(false, true, m_, k_).elements) {
          if (options_.pivot && std::abs(element) > (is_complex(given_.type) ? 1.4143 : 1))
            result_ = failure() << "a multiplier is " << element;
        }
        return expect_small("l @ u", lu_product(out, out_[1].integers(index)) - a, a.norm());
      case Solver::lu_solve: {
        const Matrix whole = lu_product(a, in_[1].integers(own));
        return expect_solution(options_.adjoint ? whole.adjoint() : whole, out, b);
      }
      case Solver::geqrf:
        return expect_qr(a, reflected(out, out_[1].matrix(index), identity(m_, k_)),
                         out.triangle(true, false, k_, n_));
      case Solver::householder_product:
        return expect_small("q", reflected(a, b, identity(m_, n_)) - out, 1);
      case Solver::qr: {
        const Matrix r = out_[1].matrix(index);
        if (options_.mode != linalg::QrMode::r) return expect_qr(a, out, r);
        return expect_small("r.H @ r", r.adjoint() * r - a.adjoint() * a,
                            a.norm() * a.adjoint().norm());
      }
      case Solver::solve_triangular:
        return expect_solution(triangle(), out, b);
      case Solver::solve:
        return expect_solution(a, out, b);
      case Solver::inv:
        return expect_solution(a, out, identity(n_, n_));
      case Solver::lstsq:
        return check_least_squares(a, out, b, index);
    }
  }

  const SolverCase& given_;
  const linalg::Options& options_;
  linalg::Call call_;
  int64_t m_;
  int64_t n_;
  int64_t k_;
  std::size_t a_at_;
  Random random_{uint64_t(m_ * 1000 + n_)};
  std::deque<Array> in_;
  std::deque<Array> out_;
  ::testing::AssertionResult result_ = ::testing::AssertionSuccess();
};

}  // namespace

::testing::AssertionResult solves(const SolverCase& given) { return Trial(given).run(); }

linalg::Call studied(Solver solver, DataType type, int64_t batch, int64_t rows, int64_t columns,
                     int64_t sides, const linalg::Options& options) {
  const auto dense = [&](DataType own, std::initializer_list<int64_t> extents) {
    ArrayView view;
    view.type = own;
    view.extents = {batch, 1};
    view.rank =
        int(std::ranges::copy(extents, view.extents.begin() + 2).out - view.extents.begin());
    runtime::make_row_major(view);
    return view;
  };
  using enum Solver;
  linalg::Call call{solver, dense(type, {rows, columns}), {}, options};
  if (solver == lu_solve) call.in.push_back(dense(DataType::i32, {rows}));
  if (solver == householder_product) call.in.push_back(dense(type, {columns}));
  const ArrayView b = options.left ? dense(type, {rows, sides}) : dense(type, {sides, rows});
  if (solver == cholesky_solve) call.in.insert(call.in.begin(), b);
  if (solver == lu_solve || solver == solve_triangular || solver == solve || solver == lstsq)
    call.in.push_back(b);
  call.out = linalg::results(call);
  return call;
}

}  // namespace estoc::testing
