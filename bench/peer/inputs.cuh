// The types, operators and inputs of the generated cases. src/families/inputs.rs makes the same inputs, bit for bit.
#pragma once

#include <cuda/functional>
#include <cuda/std/functional>
#include <limits>

#include "common.cuh"

struct B12 {
    u32 words[3];
};

struct alignas(16) B16 {
    u64 words[2];
};

// A record of 12 bytes that is sorted by its first field.
struct Particle {
    f32 depth, x, y;
};

// Each operator gives the function object that CUB has tunings for, and its identity.
template <template <class> class Function, int identity> struct Arithmetic {
    template <class T> using Of = Function<T>;
    template <class T> static constexpr T initial = T(identity);
};

using Sum = Arithmetic<cuda::std::plus, 0>;
using Product = Arithmetic<cuda::std::multiplies, 1>;
using BitAnd = Arithmetic<cuda::std::bit_and, -1>;
using BitOr = Arithmetic<cuda::std::bit_or, 0>;
using BitXor = Arithmetic<cuda::std::bit_xor, 0>;

struct Min {
    template <class T> using Of = cuda::minimum<T>;
    template <class T> static constexpr T initial = std::numeric_limits<T>::max();
};

struct Max {
    template <class T> using Of = cuda::maximum<T>;
    template <class T> static constexpr T initial = std::numeric_limits<T>::lowest();
};

template <class Op, class T> constexpr typename Op::template Of<T> combine{};
template <class Op, class T> constexpr T initial = Op::template initial<T>;

// src/kernels/recipe.rs describes these.
enum class Pattern {
    uniform, sparse_bits, few, grid, below, skewed_below, constant, small, odd, signs, flags, runs, offsets, permutation
};

enum class Order { any, rising, falling };

struct Recipe {
    Pattern pattern;
    u64 stream = 0;
    u64 parameter = 0;
    Order order = Order::any;
};

struct Format {
    int bytes;
    bool is_signed, is_float;
};

// A record of more than 8 bytes is made and checked as 4-byte words.
template <class T> constexpr int unit_bytes = sizeof(T) > 8 ? 4 : sizeof(T);
template <class T> constexpr size_t units = sizeof(T) / unit_bytes<T>;

void write_items(void* items, size_t count, Format format, Recipe recipe, size_t total);
u64 checksum_units(const void* items, size_t count, int bytes, bool is_reversed);

// `total` is the number of items that offsets divide.
template <class T> Buffer<T> make(size_t count, Recipe recipe, size_t total = 0) {
    Buffer<T> items(count);
    Format format{unit_bytes<T>, std::is_signed_v<T>, std::is_floating_point_v<T> || std::is_same_v<T, Particle>};
    write_items(items.get(), count * units<T>, format, recipe, total);
    return items;
}

template <class T> Buffer<T> random_items(size_t count, u64 stream = 0) {
    return make<T>(count, {Pattern::uniform, stream});
}

// Floats whose sums and products are exact however they are grouped, and integers whose products do not reach zero.
template <class Op, class T> Buffer<T> operands(size_t count, u64 stream = 0) {
    constexpr bool is_float = std::is_floating_point_v<T>;
    if (std::is_same_v<Op, Product>) return make<T>(count, {is_float ? Pattern::signs : Pattern::odd, stream});
    return make<T>(count, {std::is_same_v<Op, Sum> && is_float ? Pattern::small : Pattern::uniform, stream});
}

template <class T> Buffer<T> run_keys(int n, const Shape& shape) {
    return make<T>(n, {Pattern::runs, 1, u64(shape.number("run"))});
}

// The recipe for a distribution of keys.
Recipe distribution(const std::string& name);

template <class T> u64 digest(const T* items, size_t count) {
    return checksum_units(items, count * units<T>, unit_bytes<T>, false);
}

template <class K, class V> u64 digest(const K* keys, const V* values, size_t count) {
    return digest(keys, count) + 3 * digest(values, count);
}

// The `items` are n rounded down to whole segments, if those are even.
struct Segments {
    int items, count, length;
    bool is_even;
    // The wall clock if devvec checks the offsets in the call, and so waits.
    Clock clock;
    Buffer<int> offsets;
};

Segments even_segments(int n, int length);
Segments make_segments(int n, const Shape& shape);
