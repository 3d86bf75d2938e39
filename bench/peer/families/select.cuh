// Selection and partition. Each brings its count to the host, and its output is allocated beforehand.
#include <cub/device/device_partition.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/iterator>

#include "../inputs.cuh"

namespace {

template <class T> struct Under {
    T bound;
    __device__ bool operator()(T item) const { return item < bound; }
};

template <class T> Buffer<T> percentiles(int n) { return make<T>(n, {Pattern::below, 0, 100}); }

template <class T> Buffer<T> flags(int n, const Shape& shape) {
    return make<T>(n, {Pattern::flags, 1, u64(shape.number("kept"))});
}

// CUB writes the rejected items backwards, and is not charged for turning them round.
template <class T> u64 digest_parts(const T* items, int kept, int n) {
    u64 rejected = 0;
    if constexpr (units<T> == 1) rejected = checksum_units(items + kept, n - kept, sizeof(T), true);
    return digest(items, kept) + 3 * rejected;
}

template <class T> Measurement range(int n, const Shape& shape) {
    Buffer<T> in = percentiles<T>(n), out(n);
    Under<T> under{T(shape.number("kept"))};
    int* kept = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, in.get(), out.get(), kept, n, under);
    });
    return {time, digest(out.get(), *kept)};
}

template <class T> Measurement retain(int n, const Shape& shape) {
    Buffer<T> in = percentiles<T>(n), items(n);
    Under<T> under{T(shape.number("kept"))};
    int* kept = mapped<int>();
    auto select = [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, items.get(), kept, n, under);
    };
    double time = measure_cub(Clock::wall, select, [&] { copy_on_device(items.get(), in.get(), n); });
    return {time, digest(items.get(), *kept)};
}

template <class T> Measurement partition(int n, const Shape& shape) {
    Buffer<T> in = percentiles<T>(n), out(n);
    Under<T> under{T(shape.number("kept"))};
    int* kept = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DevicePartition::If(scratch, bytes, in.get(), out.get(), kept, n, under);
    });
    return {time, digest_parts(out.get(), *kept, n)};
}

template <class T> Measurement mask(int n, const Shape& shape) {
    Buffer<T> in = random_items<T>(n), out(n);
    auto keeps = flags<bool>(n, shape);
    int* kept = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::Flagged(scratch, bytes, in.get(), keeps.get(), out.get(), kept, n);
    });
    return {time, digest(out.get(), *kept)};
}

template <class T> Measurement partition_mask(int n, const Shape& shape) {
    Buffer<T> in = random_items<T>(n), out(n);
    auto keeps = flags<bool>(n, shape);
    int* kept = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DevicePartition::Flagged(scratch, bytes, in.get(), keeps.get(), out.get(), kept, n);
    });
    return {time, digest_parts(out.get(), *kept, n)};
}

// The indices are 32 bits wide until they are stored.
template <class T> Measurement nonzero(int n, const Shape& shape) {
    auto in = flags<T>(n, shape);
    Buffer<u64> out(n);
    int* kept = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        cuda::counting_iterator<u32> indices(0);
        return cub::DeviceSelect::Flagged(scratch, bytes, indices, in.get(), out.get(), kept, n);
    });
    return {time, digest(out.get(), *kept)};
}

template <class T> Measurement dedup(int n, const Shape& shape) {
    Buffer<T> in = run_keys<T>(n, shape), out(n);
    int* kept = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::Unique(scratch, bytes, in.get(), out.get(), kept, n);
    });
    return {time, digest(out.get(), *kept)};
}

}  // namespace
