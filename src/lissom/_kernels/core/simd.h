// Lanes: as many doubles as one register of the target holds, with the arithmetic of one.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

// clang-cl has the vector types of GCC, but does not define __GNUC__.
#if defined(__GNUC__) || defined(__clang__)
#define HAS_VECTOR_TYPES 1
#else
#define HAS_VECTOR_TYPES 0
#endif

// Anonymous, so that no linker can merge the builds for different instruction sets.
namespace {

#if HAS_VECTOR_TYPES
#if defined(__AVX512F__)
constexpr int LANE_COUNT = 8;
#elif defined(__AVX2__)
constexpr int LANE_COUNT = 4;
#else
constexpr int LANE_COUNT = 2;
#endif
typedef double Vector __attribute__((vector_size(8 * LANE_COUNT)));
typedef uint64_t Bits __attribute__((vector_size(8 * LANE_COUNT)));
#else
constexpr int LANE_COUNT = 1;
typedef double Vector;
typedef uint64_t Bits;
#endif
typedef decltype(Vector() < Vector()) Mask;

template <class To, class From>
inline To bit_cast(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

struct Lanes {
    Vector v;
    Lanes() {}
    Lanes(double x) : v(x - Vector{}) {}
    static Lanes of(Vector v) {
        Lanes lanes;
        lanes.v = v;
        return lanes;
    }
};

#define ARITHMETIC(op)                                                           \
    inline Lanes operator op(Lanes a, Lanes b) { return Lanes::of(a.v op b.v); } \
    inline Lanes& operator op##=(Lanes& a, Lanes b) { return a = a op b; }
ARITHMETIC(+) ARITHMETIC(-) ARITHMETIC(*) ARITHMETIC(/)
#undef ARITHMETIC
#define COMPARISON(op) \
    inline Mask operator op(Lanes a, Lanes b) { return a.v op b.v; }
COMPARISON(<) COMPARISON(<=) COMPARISON(>) COMPARISON(>=) COMPARISON(==) COMPARISON(!=)
#undef COMPARISON

inline Lanes operator-(Lanes a) { return Lanes::of(-a.v); }
inline Lanes where(Mask mask, Lanes a, Lanes b) { return Lanes::of(mask ? a.v : b.v); }
inline Lanes load(const double* from) {
    Lanes a;
    std::memcpy(&a.v, from, sizeof a.v);
    return a;
}
inline void store(double* to, Lanes a) { std::memcpy(to, &a.v, sizeof a.v); }

#if HAS_VECTOR_TYPES
inline double get_lane(Lanes a, int k) { return a.v[k]; }
inline void set_lane(Lanes* a, int k, double x) { a->v[k] = x; }
#else
inline double get_lane(Lanes a, int) { return a.v; }
inline void set_lane(Lanes* a, int, double x) { a->v = x; }
#endif

inline double reduce_sum(Lanes a) {
    double x[LANE_COUNT];
    store(x, a);
    for (int half = LANE_COUNT / 2; half > 0; half /= 2)
        for (int k = 0; k < half; k++) x[k] += x[k + half];
    return x[0];
}

inline Lanes absolute(Lanes a) {
    return Lanes::of(bit_cast<Vector>(bit_cast<Bits>(a.v) & ~(uint64_t(1) << 63)));
}

// Adding 2^52 leaves a small integer in the low bits of a double.
constexpr double TWO_52 = 4503599627370496.0;

// floor(log2(a)), for a positive normal number.
inline Lanes get_exponent(Lanes a) {
    Bits biased = (bit_cast<Bits>(a.v) >> 52) | bit_cast<uint64_t>(TWO_52);
    return Lanes::of(bit_cast<Vector>(biased)) - (TWO_52 + 1023);
}

// 2^k, for an integer k from -1022 to 1023.
inline Lanes power_of_two(Lanes k) {
    return Lanes::of(bit_cast<Vector>(bit_cast<Bits>((k + (TWO_52 + 1023)).v) << 52));
}

// 2^-exponent(a), in two steps.
inline Lanes get_inverse_scale(Lanes a) {
    constexpr uint64_t ONE = uint64_t(1) << 52;
    return Lanes::of(bit_cast<Vector>(2046 * ONE - (bit_cast<Bits>(a.v) & 2047 * ONE)));
}

// Vector4: the cubic B-splines that are not 0 at a point, whatever the width of a register.
#if HAS_VECTOR_TYPES && defined(__AVX2__)
typedef double Vector4 __attribute__((vector_size(32)));
#else
struct Vector4 {
    double v[4];
    double operator[](int k) const { return v[k]; }
};
inline Vector4 operator+(Vector4 a, Vector4 b) { return {{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}}; }
inline Vector4 operator*(Vector4 a, Vector4 b) { return {{a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]}}; }
inline Vector4 operator*(double a, Vector4 b) { return {{a * b[0], a * b[1], a * b[2], a * b[3]}}; }
#endif
inline Vector4 load_vector4(const double* from) {
    Vector4 a;
    std::memcpy(&a, from, sizeof a);
    return a;
}
inline void store_vector4(double* to, Vector4 a) { std::memcpy(to, &a, sizeof a); }
inline double sum_vector4(Vector4 a) { return (a[0] + a[2]) + (a[1] + a[3]); }

}  // namespace
