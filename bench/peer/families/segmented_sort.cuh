// A sort of each segment, which is stable where values ride along.
#include <cub/device/device_segmented_sort.cuh>

#include "../sorting.cuh"

namespace {

template <class T> Measurement keys(int n, const Shape& shape) {
    auto segments = make_segments(n, shape);
    const int* offsets = segments.offsets.get();
    n = segments.items;
    Alternating<T> keys(random_items<T>(n), n);
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceSegmentedSort::SortKeys(scratch, bytes, keys.buffers, n, segments.count, offsets, offsets + 1);
    };
    double time = measure_cub(segments.clock, sort, [&] { keys.restore(); });
    return {time, digest(keys.current(), n)};
}

template <class K, class V> Measurement pairs(int n, const Shape& shape) {
    auto segments = make_segments(n, shape);
    const int* offsets = segments.offsets.get();
    n = segments.items;
    Alternating<K> keys(random_items<K>(n), n);
    Alternating<V> values(random_items<V>(n, 1), n);
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceSegmentedSort::StableSortPairs(scratch, bytes, keys.buffers, values.buffers, n,
                                                         segments.count, offsets, offsets + 1);
    };
    double time = measure_cub(segments.clock, sort, [&] { keys.restore(), values.restore(); });
    return {time, digest(keys.current(), values.current(), n)};
}

}  // namespace
