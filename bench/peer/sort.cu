// Radix sorts.
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "data.cuh"

namespace {

// The two buffers that a radix sort alternates between.
template <class T> struct Alternating {
    explicit Alternating(int n) : n(n), front(n), back(n) {}

    void load(const Buffer<T>& items) {
        copy_on_device(front.get(), items.get(), n);
        buffers = {front.get(), back.get()};
    }

    int n;
    Buffer<T> front, back;
    cub::DoubleBuffer<T> buffers;
};

template <class T> double measure_sort(Clock clock, const Buffer<T>& in, Alternating<T>& keys) {
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys.buffers, keys.n);
    };
    return measure_cub(clock, sort, [&] { keys.load(in); });
}

template <class T> Measurement sort_keys(const Buffer<T>& in, int n, Clock clock = Clock::device) {
    Alternating<T> keys(n);
    double time = measure_sort(clock, in, keys);
    return {time, checksum(keys.buffers.Current(), n)};
}

template <class T, Clock clock = Clock::device> Measurement cub_sort_uniform(int n) {
    return sort_keys(uniform_items<T>(0, n), n, clock);
}

Measurement cub_sort_f32(int n) {
    return sort_keys(generate<f32>(n, [] __device__(u64 i) { return centered(0, i); }), n);
}

Measurement cub_sort_skewed(int n) {
    return sort_keys(generate<u32>(n, [] __device__(u64 i) { return skewed(i); }), n);
}

Measurement cub_sort_sorted(int n) { return sort_keys(sorted_items(0, n), n); }

Measurement cub_sort_narrow(int n) {
    return sort_keys(generate<u64>(n, [] __device__(u64 i) { return uniform<u64>(0, i) % (1 << 20); }), n);
}

Measurement cub_sort_pairs(int n) {
    auto in = uniform_items<u32>(0, n);
    auto indices = generate<u32>(n, [] __device__(u64 i) { return u32(i); });
    Alternating<u32> keys(n), values(n);
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.buffers, values.buffers, n);
    };
    double time = measure_cub(Clock::device, sort, [&] {
        keys.load(in);
        values.load(indices);
    });
    return {time, checksum(keys.buffers.Current(), values.buffers.Current(), n)};
}

Measurement cub_sort_top_1000(int n) {
    Alternating<u32> keys(n);
    double time = measure_sort(Clock::device, uniform_items<u32>(0, n), keys);
    const u32* sorted = keys.buffers.Current();
    return {time, checksum_by(std::min(n, 1000), [=] __device__(u64 i) { return sorted[n - 1 - i]; })};
}

Measurement thrust_sort_wall(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> keys(n);
    double time = measure_blocking([&] { thrust::sort(thrust::device, keys.get(), keys.get() + n); },
                                   [&] { copy_on_device(keys.get(), in.get(), n); });
    return {time, checksum(keys.get(), n)};
}

const Cases cases{
    {"cub/sort-u32", cub_sort_uniform<u32>},
    {"cub/sort-u64", cub_sort_uniform<u64>},
    {"cub/sort-f32", cub_sort_f32},
    {"cub/sort-pairs", cub_sort_pairs},
    {"cub/sort-skewed", cub_sort_skewed},
    {"cub/sort-sorted", cub_sort_sorted},
    {"cub/sort-u64-narrow", cub_sort_narrow},
    {"cub/sort-top-1000", cub_sort_top_1000},
    {"cub/sort-wall", cub_sort_uniform<u32, Clock::wall>},
    {"thrust/sort-wall", thrust_sort_wall},
};

}  // namespace

Buffer<u32> sorted_items(u64 stream, int count, u64 bound) {
    auto items = generate<u32>(count, [=] __device__(u64 i) { return u32(uniform<u32>(stream, i) % bound); });
    thrust::sort(thrust::device, items.get(), items.get() + count);
    return items;
}
