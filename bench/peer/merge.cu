// Merge sort, merge and set union.
#include <thrust/set_operations.h>

#include <cub/device/device_merge.cuh>
#include <cub/device/device_merge_sort.cuh>

#include "data.cuh"

namespace {

struct alignas(16) Record {
    u64 key, index;
};

struct Less {
    __device__ bool operator()(u32 a, u32 b) const { return a < b; }
    __device__ bool operator()(const Record& a, const Record& b) const { return a.key < b.key; }
};

template <class T> double measure_merge_sort(const Buffer<T>& in, T* items, int n) {
    auto sort = [&](void* scratch, size_t& bytes) {
        return cub::DeviceMergeSort::StableSortKeys(scratch, bytes, items, n, Less{});
    };
    return measure_cub(Clock::device, sort, [&] { copy_on_device(items, in.get(), n); });
}

Measurement cub_merge_sort_u32(int n) {
    Buffer<u32> out(n);
    double time = measure_merge_sort(uniform_items<u32>(0, n), out.get(), n);
    return {time, checksum(out.get(), n)};
}

Measurement cub_merge_sort_record(int n) {
    auto in = generate<Record>(n, [] __device__(u64 i) { return Record{uniform<u32>(0, i), i}; });
    Buffer<Record> out(n);
    Record* records = out.get();
    double time = measure_merge_sort(in, records, n);
    return {time, checksum_by(n, [=] __device__(u64 i) { return records[i].key << 32 | records[i].index; })};
}

Measurement cub_merge(int n) {
    int half = n / 2;
    auto a = sorted_items(0, half), b = sorted_items(1, n - half);
    Buffer<u32> out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceMerge::MergeKeys(scratch, bytes, a.get(), half, b.get(), n - half, out.get());
    });
    return {time, checksum(out.get(), n)};
}

Measurement thrust_union(int n) {
    int half = n / 2;
    auto a = sorted_items(0, half, n), b = sorted_items(1, n - half, n);
    Buffer<u32> out(n);
    u32* end = out.get();
    double time = measure_thrust([&](auto policy) {
        end = thrust::set_union(policy, a.get(), a.get() + half, b.get(), b.get() + (n - half), out.get());
    });
    return {time, checksum(out.get(), end - out.get())};
}

const Cases cases{
    {"cub/merge-sort-u32", cub_merge_sort_u32},
    {"cub/merge-sort-record", cub_merge_sort_record},
    {"cub/merge", cub_merge},
    {"thrust/union", thrust_union},
};

}  // namespace
