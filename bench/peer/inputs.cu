// Makes and checks the items of the generated cases. src/kernels/recipe.rs has the same functions, and explains them.
#include <cub/device/device_radix_sort.cuh>

#include "data.cuh"
#include "inputs.cuh"

namespace {

__device__ u64 start_of_run(u64 run, u64 length) { return run == 0 ? 0 : run * length + uniform<u64>(1, run) % length; }

__device__ u64 word_at(Recipe recipe, u64 i, u64 count, u64 total) {
    u64 random = uniform<u64>(recipe.stream, i), parameter = recipe.parameter;
    switch (recipe.pattern) {
        case Pattern::uniform:
        case Pattern::odd: return random;
        case Pattern::sparse_bits: return random & uniform<u64>(5, i) & uniform<u64>(6, i) & uniform<u64>(7, i);
        case Pattern::few: return uniform<u64>(5, random % parameter);
        case Pattern::grid: return random % parameter * (~u64(0) / parameter);
        case Pattern::below: return random % parameter;
        case Pattern::skewed_below: return (random % parameter) >> (random >> 60);
        case Pattern::constant: return parameter;
        case Pattern::small: return random % 17 - 8;
        case Pattern::signs: return (random & 2) - 1;
        case Pattern::flags: return random % 100 < parameter;
        case Pattern::runs: return (i / parameter - (i < start_of_run(i / parameter, parameter))) % (1 << 23);
        case Pattern::offsets: return i + 1 == count ? total : start_of_run(i, parameter);
        case Pattern::permutation: {
            u64 first = i - i % parameter;
            return first + permuted(i - first, min(parameter, count - first));
        }
    }
    return 0;
}

__device__ u64 encode(u64 word, Pattern pattern, Format format) {
    int width = 8 * format.bytes;
    if (pattern == Pattern::odd) return word | 1;
    if (pattern > Pattern::grid) {
        return !format.is_float ? word : width == 32 ? bits(f32(i64(word))) : bits(f64(i64(word)));
    }
    if (!format.is_float) return (word ^ u64(format.is_signed) << 63) >> (64 - width);
    return width == 32 ? bits(f32(word >> 40) * 0x1p-23f - 1) : bits(f64(word >> 11) * 0x1p-52 - 1);
}

template <class Use> auto with_unit(int bytes, Use use) {
    return bytes == 1 ? use(u8{}) : bytes == 2 ? use(u16{}) : bytes == 4 ? use(u32{}) : use(u64{});
}

struct Encoded {
    const u64* words;
    size_t count;
    Recipe recipe;
    Format format;

    __device__ u64 operator()(u64 i) const {
        return encode(words[recipe.order == Order::falling ? count - 1 - i : i], recipe.pattern, format);
    }
};

template <class Unit> u64 checksum_of(const Unit* items, size_t count, bool is_reversed) {
    return checksum_by(count, [=] __device__(u64 i) { return u64(items[is_reversed ? count - 1 - i : i]); });
}

// Pareto lengths from 8 to 2^23: one segment in k is longer than 8k.
Segments power_law_segments(int n) {
    std::vector<int> starts{0};
    while (starts.back() < n) {
        int length = (1 << 23) / ((uniform<u32>(1, starts.size() - 1) >> 12) + 1);
        starts.push_back(starts.back() + std::min(length, n - starts.back()));
    }
    return {n, int(starts.size() - 1), 0, false, Clock::device, Buffer<int>(starts)};
}

}  // namespace

void write_items(void* items, size_t count, Format format, Recipe recipe, size_t total) {
    auto words = generate<u64>(count, [=] __device__(u64 i) { return word_at(recipe, i, count, total); });
    Buffer<u64> spare(recipe.order == Order::any ? 0 : count);
    cub::DoubleBuffer<u64> sorted(words.get(), spare.get());
    if (recipe.order != Order::any) {
        with_scratch([&](void* scratch, size_t& bytes) {
            return cub::DeviceRadixSort::SortKeys(scratch, bytes, sorted, int(count));
        })();
    }
    Encoded encoded{sorted.Current(), count, recipe, format};
    with_unit(format.bytes, [&](auto unit) {
        generate_kernel<<<helper_blocks, helper_threads>>>(static_cast<decltype(unit)*>(items), count, encoded);
    });
    check(cudaGetLastError());
}

u64 checksum_units(const void* items, size_t count, int bytes, bool is_reversed) {
    return with_unit(bytes, [&](auto unit) {
        return checksum_of(static_cast<const decltype(unit)*>(items), count, is_reversed);
    });
}

Recipe distribution(const std::string& name) {
    if (name == "uniform") return {Pattern::uniform};
    if (name == "skewed") return {Pattern::sparse_bits};
    if (name == "few") return {Pattern::few, 0, 16};
    if (name == "narrow") return {Pattern::below, 0, 1 << 20};
    if (name == "sorted") return {Pattern::uniform, 0, 0, Order::rising};
    if (name == "reversed") return {Pattern::uniform, 0, 0, Order::falling};
    throw std::runtime_error("no distribution is named " + name);
}

Segments even_segments(int n, int length) {
    length = std::min(length, n);
    int count = n / length;
    auto offsets = generate<int>(count + 1, [=] __device__(u64 i) { return int(i * length); });
    return {count * length, count, length, true, Clock::device, std::move(offsets)};
}

Segments make_segments(int n, const Shape& shape) {
    if (shape.is("segments", "power-law")) return power_law_segments(n);
    int length = std::min(shape.number("length"), n), count = n / length;
    if (shape.is("segments", "even")) return even_segments(n, length);
    Clock clock = shape.is("segments", "unchecked") ? Clock::wall : Clock::device;
    return {n, count, length, false, clock, make<int>(count + 1, {Pattern::offsets, 1, u64(length)}, n)};
}
