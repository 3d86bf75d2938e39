// The k greatest keys: `DeviceTopK`, which leaves them in any order, and then the faster of two sorts.
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

#include "../sorting.cuh"

namespace {

auto in_any_order() {
    namespace execution = cuda::execution;
    return execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
}

template <class T> Step select_keys(const T* in, T* out, int n, int k) {
    return with_scratch([=](void* scratch, size_t& bytes) {
        return cub::DeviceTopK::MaxKeys(scratch, bytes, in, out, n, k, in_any_order());
    });
}

// One key needs no sort.
template <class T> Measurement select_and_sort(const Step& select, const CubCall& call, Alternating<T>& top) {
    Step sort = with_scratch(call);
    auto work = [&] {
        select();
        if (top.n > 1) sort();
    };
    double time = measure(Clock::device, work, [&] { top.buffers.selector = 0; });
    return {time, digest(top.current(), top.n)};
}

template <class T> Measurement keys(int n, const Shape& shape) {
    int k = std::min(shape.number("k"), n);
    auto in = sort_keys<T>(n, shape);
    Alternating<T> top(Buffer<T>(0), k);
    Step select = select_keys(in.get(), top.front.get(), n, k);
    auto by_radix = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, top.buffers, k);
    };
    auto by_merging = [&](void* scratch, size_t& bytes) {
        return cub::DeviceMergeSort::SortKeys(scratch, bytes, top.front.get(), k, cuda::std::greater<T>{});
    };
    return faster(select_and_sort(select, by_radix, top), select_and_sort(select, by_merging, top));
}

// devvec takes the earliest of equal keys. The peer may take any, so only the keys are compared.
template <class T> Measurement indices(int n, const Shape& shape) {
    int k = std::min(shape.number("k"), n);
    auto in = sort_keys<T>(n, shape);
    Alternating<T> top(Buffer<T>(0), k);
    Alternating<u32> positions(Buffer<u32>(0), k);
    Step select = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceTopK::MaxPairs(scratch, bytes, in.get(), top.front.get(), cuda::counting_iterator<u32>(0),
                                         positions.current(), n, k, in_any_order());
    });
    auto by_radix = [&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairsDescending(scratch, bytes, top.buffers, positions.buffers, k);
    };
    auto by_merging = [&](void* scratch, size_t& bytes) {
        return cub::DeviceMergeSort::SortPairs(scratch, bytes, top.front.get(), positions.current(), k,
                                               cuda::std::greater<T>{});
    };
    return faster(select_and_sort(select, by_radix, top), select_and_sort(select, by_merging, top));
}

// The least of the k greatest, brought to the host.
template <class T> Measurement kth(int n, const Shape& shape) {
    int k = std::min(shape.number("k"), n);
    Buffer<T> in = sort_keys<T>(n, shape), top(k);
    T* least = mapped<T>();
    Step select = select_keys(in.get(), top.get(), n, k);
    Step reduce = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Min(scratch, bytes, top.get(), least, k);
    });
    double time = measure(Clock::wall, [&] { select(), reduce(); });
    return {time, digest(least, 1)};
}

}  // namespace
