// Radix sorts, through `cub::DoubleBuffer`.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_transform.cuh>
#include <cuda/iterator>

#include "../sorting.cuh"

namespace {

template <class T> Measurement keys(int n, const Shape& shape) {
    Alternating<T> keys(sort_keys<T>(n, shape), n);
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys.buffers, n);
    };
    double time = measure_cub(Clock::device, sort, [&] { keys.restore(); });
    return {time, digest(keys.current(), n)};
}

template <class T> Measurement descending(int n, const Shape& shape) {
    Alternating<T> keys(sort_keys<T>(n, shape), n);
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, keys.buffers, n);
    };
    double time = measure_cub(Clock::device, sort, [&] { keys.restore(); });
    return {time, digest(keys.current(), n)};
}

template <class K, class V> Step sort_pairs(Alternating<K>& keys, Alternating<V>& values) {
    return with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.buffers, values.buffers, keys.n);
    });
}

template <class In, class T, class Function> void transform(In in, T* out, int n, Function function) {
    check(cub::DeviceTransform::Transform(in, out, n, cuda::proclaim_copyable_arguments(function)));
}

// Sorts the keys with 32-bit positions, and then writes `function` of each position.
template <class K, class T, class Function>
double measure_by_positions(Alternating<K>& keys, T* out, Function function) {
    Alternating<u32> positions(Buffer<u32>(0), keys.n);
    Step sort = sort_pairs(keys, positions);
    auto work = [&] {
        transform(cuda::counting_iterator<u32>(0), positions.current(), keys.n, cuda::std::identity{});
        sort();
        transform(positions.current(), out, keys.n, function);
    };
    return measure(Clock::device, work, [&] { keys.restore(); });
}

template <class T> struct ItemAt {
    const T* items;
    __device__ T operator()(u32 index) const { return items[index]; }
};

// Wide values take the faster of riding along and being gathered at the end.
template <class K, class V> Measurement pairs(int n, const Shape& shape) {
    Alternating<K> keys(sort_keys<K>(n, shape), n);
    Alternating<V> values(random_items<V>(n, 1), n);
    double time = measure(Clock::device, sort_pairs(keys, values), [&] { keys.restore(), values.restore(); });
    Measurement direct{time, digest(keys.current(), values.current(), n)};
    if constexpr (sizeof(V) > 8) {
        time = measure_by_positions(keys, values.front.get(), ItemAt<V>{values.input.get()});
        return faster(direct, {time, digest(keys.current(), values.front.get(), n)});
    }
    return direct;
}

// devvec leaves the keys as they were. The peer may overwrite them.
template <class K> Measurement argsort(int n, const Shape& shape) {
    Alternating<K> keys(sort_keys<K>(n, shape), n);
    Buffer<u64> out(n);
    double time = measure_by_positions(keys, out.get(), cuda::std::identity{});
    return {time, digest(out.get(), n)};
}

struct Depth {
    __host__ __device__ cuda::std::tuple<f32&> operator()(Particle& particle) const { return {particle.depth}; }
};

struct DepthOf {
    __device__ f32 operator()(Particle particle) const { return particle.depth; }
};

// The faster of a decomposer, and a column of keys that is made first.
Measurement by_field(int n, const Shape&) {
    Alternating<Particle> items(random_items<Particle>(n), n);
    auto decomposed = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, items.buffers, n, Depth{});
    };
    double time = measure_cub(Clock::device, decomposed, [&] { items.restore(); });
    Measurement first{time, digest(items.current(), n)};

    Alternating<f32> depths(Buffer<f32>(0), n);
    Step sort = sort_pairs(depths, items);
    auto work = [&] {
        transform(items.current(), depths.current(), n, DepthOf{});
        sort();
    };
    time = measure(Clock::device, work, [&] { items.restore(); });
    return faster(first, {time, digest(items.current(), n)});
}

}  // namespace
