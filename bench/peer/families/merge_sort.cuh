// Stable sorts by a comparison.
#include <cub/device/device_merge_sort.cuh>

#include "../sorting.cuh"

namespace {

struct Less {
    template <class T> __device__ bool operator()(const T& a, const T& b) const { return a < b; }
    __device__ bool operator()(const Particle& a, const Particle& b) const { return a.depth < b.depth; }
    __device__ bool operator()(const B16& a, const B16& b) const { return a.words[0] < b.words[0]; }
};

template <class T> Measurement merge_sort(const Buffer<T>& in, int n) {
    Buffer<T> items(n);
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceMergeSort::StableSortKeys(scratch, bytes, items.get(), n, Less{});
    };
    double time = measure_cub(Clock::device, sort, [&] { copy_on_device(items.get(), in.get(), n); });
    return {time, digest(items.get(), n)};
}

template <class T> Measurement numbers(int n, const Shape& shape) { return merge_sort(sort_keys<T>(n, shape), n); }

Measurement by_field(int n, const Shape&) { return merge_sort(random_items<Particle>(n), n); }

Measurement records(int n, const Shape&) { return merge_sort(random_items<B16>(n), n); }

}  // namespace
