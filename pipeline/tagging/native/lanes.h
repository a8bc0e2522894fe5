// Arithmetic on rows of numbers, 32 bytes at a time.
//
// The width is part of the algorithm and not of the processor. One with narrower registers takes several instructions
// for the same additions in the same order, and exp and log are made of such operations. So all get the same bits.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

// No vector is passed to a function of another file, so it does not matter how the ABI would pass it.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace shardtune::tagging {

template <class Number, int kCount>
struct LanesOf {
  typedef Number Type __attribute__((vector_size(kCount * sizeof(Number))));
};
template <class Real>
constexpr int kLanes = 32 / sizeof(Real);
template <class Number, int kCount = kLanes<Number>>
using Lanes = typename LanesOf<Number, kCount>::Type;

// Rows are padded to a multiple of this.
constexpr int kPadding = kLanes<float>;
constexpr int padded(int size) { return (size + kPadding - 1) / kPadding * kPadding; }

template <class Number>
inline Lanes<Number> load(const Number* from) {
  Lanes<Number> lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

template <class Number>
inline void store(Number* to, const Lanes<Number>& lanes) {
  std::memcpy(to, &lanes, sizeof lanes);
}

template <class Vector>
inline Vector larger(const Vector& a, const Vector& b) {
  return a > b ? a : b;
}

// Combines the lanes pairwise, always in this order.
template <class Vector, class Combine>
inline auto reduce(const Vector& v, Combine combine) {
  if constexpr (sizeof v / sizeof v[0] == 8) {
    Lanes<float, 4> low, high;
    std::memcpy(&low, &v, sizeof low);
    std::memcpy(&high, reinterpret_cast<const char*>(&v) + sizeof low, sizeof high);
    return reduce(combine(low, high), combine);
  } else {
    return combine(combine(v[0], v[2]), combine(v[1], v[3]));
  }
}

template <class Vector>
inline auto total(const Vector& lanes) {
  return reduce(lanes, [](auto a, auto b) { return a + b; });
}

template <class Real>
inline Real largest(const Real* row, int width) {
  Lanes<Real> most = load(row);
  for (int at = kLanes<Real>; at < width; at += kLanes<Real>) most = larger(most, load(row + at));
  return reduce(most, [](auto a, auto b) { return larger(a, b); });
}

// e to the power of x, for x from the logarithm of the smallest normal number to 0, within about two units in the last
// place. With x = n ln 2 + r, it is Taylor's series of r, with n added to the exponent.
template <class Real>
inline Lanes<Real> exp_of(const Lanes<Real>& x) {
  constexpr bool kSingle = sizeof(Real) == 4;
  using Bits = Lanes<std::conditional_t<kSingle, uint32_t, uint64_t>>;
  constexpr int kFraction = kSingle ? 23 : 52, kDegree = kSingle ? 6 : 12;
  constexpr Real kRounder = 3 * static_cast<Real>(int64_t{1} << (kFraction - 1));  // leaves n in the lowest bits
  constexpr Real kLog2High = 355.0 / 512, kLog2Low = -2.1219444005469058e-4;       // n times the first is exact
  const Lanes<Real> shifted = x * Real(M_LOG2E) + kRounder, n = shifted - kRounder;
  const Lanes<Real> r = x - n * kLog2High - n * kLog2Low;
  double factorial = kSingle ? 720 : 479001600;
  Lanes<Real> series = r * Real(1 / factorial);
#pragma GCC unroll 12
  for (int power = kDegree; power > 1; --power) series = (series + Real(1 / (factorial /= power))) * r;
  return (Lanes<Real>)((Bits)(series + 1) + ((Bits)shifted << kFraction));
}

// The logarithm of a product whose factors come one by one.
class LogOfProduct {
 public:
  void times(double factor) {
    int exponent;
    fraction_ = std::frexp(fraction_ * factor, &exponent);
    exponent_ += exponent;
  }
  // By the series of 2 artanh(s), in which s is at most 1/3.
  double value() const {
    const double s = (fraction_ - 1) / (fraction_ + 1);
    double series = 0;
    for (int power = 33; power > 0; power -= 2) series = series * s * s + 1.0 / power;
    return 2 * s * series + exponent_ * M_LN2;
  }

 private:
  double fraction_ = 1;
  int64_t exponent_ = 0;
};

inline Lanes<float> root_of(const Lanes<float>& squares) {
  Lanes<float> roots;
#ifdef __SSE__  // the compiler would take the roots one by one, in case one has to set errno
  Lanes<float, 4> halves[2];
  std::memcpy(halves, &squares, sizeof halves);
  for (auto& half : halves) half = __builtin_ia32_sqrtps(half);
  std::memcpy(&roots, halves, sizeof roots);
#else
  for (int lane = 0; lane < kLanes<float>; ++lane) roots[lane] = std::sqrt(squares[lane]);
#endif
  return roots;
}

// Sets a row to the `sum` of `count` others, at least one. `term(i, at)` gives the lanes of the ith from column `at`
// on. The sums of up to `kHeld` vectors of columns stay in registers.
template <int kHeld = 8, class Real, class Term, class Sum>
inline void fold_rows(Real* out, int width, size_t count, Term term, Sum sum, size_t at = 0) {
  for (; at + kHeld * kLanes<Real> <= static_cast<size_t>(width); at += kHeld * kLanes<Real>) {
    Lanes<Real> sums[kHeld];
#pragma GCC unroll 8
    for (size_t k = 0; k < kHeld; ++k) sums[k] = term(0, at + k * kLanes<Real>);
    for (size_t i = 1; i < count; ++i) {
#pragma GCC unroll 8
      for (size_t k = 0; k < kHeld; ++k) sums[k] = sum(sums[k], term(i, at + k * kLanes<Real>));
    }
#pragma GCC unroll 8
    for (size_t k = 0; k < kHeld; ++k) store(out + at + k * kLanes<Real>, sums[k]);
  }
  if constexpr (kHeld > 1)
    if (at < static_cast<size_t>(width)) fold_rows<kHeld - 1>(out, width, count, term, sum, at);
}

template <class Real, class Term>
inline void sum_rows(Real* out, int width, size_t count, Term term) {
  fold_rows(out, width, count, term, [](const Lanes<Real>& a, const Lanes<Real>& b) { return a + b; });
}

// A vector, whose numbers lie `stride` apart, times a matrix of `count` rows.
template <class Real>
inline void times_matrix(Real* out, int width, size_t count, const Real* numbers, size_t stride, const Real* rows) {
  sum_rows(out, width, count, [=](size_t i, size_t at) { return numbers[i * stride] * load(rows + i * width + at); });
}

// Starts to fetch so many numbers into the cache.
template <class Number>
inline void prefetch(const Number* from, int count) {
  for (int at = 0; at < count; at += 64 / sizeof(Number)) __builtin_prefetch(from + at, 0, 2);
  __builtin_prefetch(from + count - 1, 0, 2);
}

// Whether `vectorized` may use AVX2. Tests switch it off, to compare the results.
inline bool may_use_avx2 = true;

#ifdef __x86_64__
template <class Work>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Work& work) {
  work();
}
#endif

// Calls `work`, compiled together with all that it calls for the widest registers that this processor has.
template <class Work>
void vectorized(Work work) {
#ifdef __x86_64__
  if (may_use_avx2 && __builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
  work();
}

}  // namespace shardtune::tagging
