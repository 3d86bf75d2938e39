// The inputs and the checksum. src/kernels/data.rs defines the same functions, bit for bit.
#pragma once

#include <cstring>
#include <type_traits>

#include "common.cuh"

__host__ __device__ constexpr u64 splitmix64(u64 x) {
    x += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
}

// Uniform over all values of an integer type, and over [0, 1) for a float.
template <class T> __host__ __device__ constexpr T uniform(u64 stream, u64 index) {
    u64 word = splitmix64(((stream + 1) << 48) + index);
    if constexpr (std::is_same_v<T, f32>) {
        return f32(word >> 40) * 0x1p-24f;
    } else if constexpr (std::is_same_v<T, f64>) {
        return f64(word >> 11) * 0x1p-53;
    } else {
        return T(word);
    }
}

// Uniform over [-1, 1).
__host__ __device__ constexpr f32 centered(u64 stream, u64 index) { return 2 * uniform<f32>(stream, index) - 1; }

// Random keys in runs of 16.
__host__ __device__ constexpr u32 run_key(u64 index) { return uniform<u32>(1, index / 16); }

// A scattered permutation of 0..n: a bijection on the next power of two, repeated until it lands below n.
__host__ __device__ constexpr u32 permuted(u64 index, u64 n) {
    int width = 1;
    while ((u64(1) << width) < n) width++;
    do {
        for (int round = 0; round < 3; round++) {
            index = (index * 0x9E3779B97F4A7C15 + 1) & ((u64(1) << width) - 1);
            index ^= index >> (width / 2 + 1);
        }
    } while (index >= n);
    return u32(index);
}

// The bound that `percent` of uniform u32 values are below.
constexpr u32 threshold(u64 percent) { return u32((percent << 32) / 100); }

struct Below {
    u32 bound;
    __host__ __device__ bool operator()(u32 item) const { return item < bound; }
};

// An item's bytes as a little-endian integer.
template <class T> __host__ __device__ u64 bits(T item) {
    static_assert(sizeof(T) <= sizeof(u64));
    u64 word = 0;
    memcpy(&word, &item, sizeof(T));
    return word;
}

// A checksum is the wrapping sum of these terms.
__host__ __device__ constexpr u64 mix(u64 index, u64 word) { return splitmix64(splitmix64(index) ^ word); }

static_assert(uniform<u64>(1, 2) == 0xCD2DE7FC80F51391 && mix(3, 4) == 0x9836D4CBEF5E8891 && permuted(5, 1000) == 170,
              "the known answers in src/kernels/data.rs");

constexpr int helper_blocks = 2048;
constexpr int helper_threads = 256;

template <class T, class Item> __global__ void generate_kernel(T* items, size_t count, Item item) {
    for (size_t i = blockIdx.x * helper_threads + threadIdx.x; i < count; i += helper_blocks * helper_threads) {
        items[i] = item(i);
    }
}

template <class T, class Term> __global__ void total_kernel(T* total, size_t count, Term term) {
    T sum = 0;
    for (size_t i = blockIdx.x * helper_threads + threadIdx.x; i < count; i += helper_blocks * helper_threads) {
        sum += term(i);
    }
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <class T, class Item> Buffer<T> generate(size_t count, Item item) {
    Buffer<T> items(count);
    generate_kernel<<<helper_blocks, helper_threads>>>(items.get(), count, item);
    check(cudaGetLastError());
    return items;
}

template <class T> Buffer<T> uniform_items(u64 stream, size_t count) {
    return generate<T>(count, [=] __device__(u64 i) { return uniform<T>(stream, i); });
}

// The sum of `term(i)` over 0..count.
template <class T, class Term> T total(size_t count, Term term) {
    Buffer<T> sum(1);
    check(cudaMemset(sum.get(), 0, sizeof(T)));
    total_kernel<<<helper_blocks, helper_threads>>>(sum.get(), count, term);
    check(cudaGetLastError());
    return sum.read();
}

// The checksum of the sequence `word(0)`, `word(1)`, ...
template <class Word> u64 checksum_by(size_t count, Word word) {
    return total<unsigned long long>(count, [=] __device__(u64 i) { return mix(i, word(i)); });
}

template <class T> u64 checksum(const T* items, size_t count) {
    return total<unsigned long long>(count, [=] __device__(u64 i) { return mix(i, bits(items[i])); });
}

// The checksum of two columns, each pair packed into one word.
inline u64 checksum(const u32* keys, const u32* values, size_t count) {
    return checksum_by(count, [=] __device__(u64 i) { return u64(keys[i]) << 32 | values[i]; });
}
