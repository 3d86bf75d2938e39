// The cases of the rows that are written by hand: plain copies, the named targets, and the whole calls of the sweep.
#include <thrust/copy.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_transform.cuh>

#include "data.cuh"

namespace {

constexpr u32 fill_value = 7;

Measurement cuda_memset(int n) {
    Buffer<u8> out(n);
    double time = measure(Clock::device, [&] { check(cudaMemsetAsync(out.get(), fill_value, n)); });
    return {time, checksum(out.get(), n)};
}

template <class T> Measurement cuda_copy(int n) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> out(n);
    double time = measure(Clock::device, [&] { copy_on_device(out.get(), in.get(), n); });
    return {time, checksum(out.get(), n)};
}

Measurement thrust_fill(int n) {
    Buffer<u32> out(n);
    double time = measure_thrust(Clock::wall, [&](auto policy) { thrust::fill_n(policy, out.get(), n, fill_value); });
    return {time, checksum(out.get(), n)};
}

Measurement cub_fill(int n) {
    Buffer<u32> out(n);
    double time = measure(Clock::wall, [&] { check(cub::DeviceTransform::Fill(out.get(), n, fill_value)); });
    return {time, checksum(out.get(), n)};
}

Measurement thrust_sum(int n) {
    auto in = uniform_items<u32>(0, n);
    u32 sum = 0;
    auto reduce = [&](auto policy) { sum = thrust::reduce(policy, in.get(), in.get() + n); };
    double time = measure_thrust(Clock::blocking, reduce);
    return {time, u64(sum)};
}

template <Clock clock> Measurement cub_sum(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> on_device(1);
    u32* sum = clock == Clock::wall ? mapped<u32>() : on_device.get();
    double time = measure_cub(clock, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, in.get(), sum, n);
    });
    return {time, u64(clock == Clock::wall ? *sum : on_device.read())};
}

Measurement thrust_scan(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    auto scan = [&](auto policy) { thrust::inclusive_scan(policy, in.get(), in.get() + n, out.get()); };
    double time = measure_thrust(Clock::wall, scan);
    return {time, checksum(out.get(), n)};
}

template <Clock clock> Measurement cub_scan(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    double time = measure_cub(clock, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, in.get(), out.get(), n);
    });
    return {time, checksum(out.get(), n)};
}

// The map x -> scale * x + shift, wrapping.
struct alignas(8) Affine {
    u32 scale, shift;
};

struct Compose {
    __device__ Affine operator()(Affine first, Affine second) const {
        return {first.scale * second.scale, first.shift * second.scale + second.shift};
    }
};

Measurement cub_scan_affine(int n) {
    auto in = generate<Affine>(n, [] __device__(u64 i) { return Affine{uniform<u32>(0, i) | 1, uniform<u32>(1, i)}; });
    Buffer<Affine> out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveScan(scratch, bytes, in.get(), out.get(), Compose{}, n);
    });
    return {time, checksum(out.get(), n)};
}

Measurement thrust_select(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    u32* end = out.get();
    double time = measure_thrust(Clock::blocking, [&](auto policy) {
        end = thrust::copy_if(policy, in.get(), in.get() + n, out.get(), Below{threshold(50)});
    });
    return {time, checksum(out.get(), end - out.get())};
}

template <Clock clock> Measurement cub_select(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    Buffer<int> on_device(1);
    int* kept = clock == Clock::wall ? mapped<int>() : on_device.get();
    double time = measure_cub(clock, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, in.get(), out.get(), kept, n, Below{threshold(50)});
    });
    return {time, checksum(out.get(), clock == Clock::wall ? *kept : on_device.read())};
}

Measurement cub_reduce_by_key(int n) {
    auto keys = generate<u32>(n, [] __device__(u64 i) { return run_key(i); }), values = uniform_items<u32>(0, n);
    Buffer<u32> distinct(n), sums(n);
    Buffer<int> runs(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.get(), distinct.get(), values.get(), sums.get(),
                                              runs.get(), cuda::std::plus<>{}, n);
    });
    return {time, checksum(distinct.get(), sums.get(), runs.read())};
}

Measurement thrust_sort(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> keys(n);
    auto sort = [&](auto policy) { thrust::sort(policy, keys.get(), keys.get() + n); };
    double time = measure_thrust(Clock::wall, sort, [&] { copy_on_device(keys.get(), in.get(), n); });
    return {time, checksum(keys.get(), n)};
}

Measurement cub_sort(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> front(n), back(n);
    cub::DoubleBuffer<u32> keys(front.get(), back.get());
    auto sort = [&](void* scratch, size_t& bytes) { return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, n); };
    double time = measure_cub(Clock::wall, sort, [&] { copy_on_device(keys.Current(), in.get(), n); });
    return {time, checksum(keys.Current(), n)};
}

const Cases cases{
    {"cuda/memset", cuda_memset},
    {"cuda/copy-u32", cuda_copy<u32>},
    {"cuda/copy-u64", cuda_copy<u64>},
    {"cub/sum-u32", cub_sum<Clock::device>},
    {"cub/scan-u32", cub_scan<Clock::device>},
    {"cub/scan-affine", cub_scan_affine},
    {"cub/select-half", cub_select<Clock::device>},
    {"cub/reduce-by-key", cub_reduce_by_key},
    {"thrust/fill-wall", thrust_fill},
    {"cub/fill-wall", cub_fill},
    {"thrust/sum-wall", thrust_sum},
    {"cub/sum-wall", cub_sum<Clock::wall>},
    {"thrust/scan-wall", thrust_scan},
    {"cub/scan-wall", cub_scan<Clock::wall>},
    {"thrust/select-wall", thrust_select},
    {"cub/select-wall", cub_select<Clock::wall>},
    {"thrust/sort-wall", thrust_sort},
    {"cub/sort-wall", cub_sort},
};

}  // namespace
