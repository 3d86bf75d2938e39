// Scans, compaction, and the by-key and segmented reductions.
#include <thrust/copy.h>
#include <thrust/scan.h>

#include <algorithm>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <vector>

#include "data.cuh"

namespace {

// The map x -> scale * x + shift, wrapping.
struct alignas(8) Affine {
    u32 scale, shift;
};

struct Compose {
    __device__ Affine operator()(Affine first, Affine second) const {
        return {first.scale * second.scale, first.shift * second.scale + second.shift};
    }
};

template <class T> CheckValue scan_check(const T* out, int n) { return checksum(out, n); }

template <> CheckValue scan_check(const f32* out, int n) {
    return total<f64>(n, [=] __device__(u64 i) { return f64(out[i]); });
}

template <class T, Clock clock = Clock::device> Measurement cub_scan(int n) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> out(n);
    double time = measure_cub(clock, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, in.get(), out.get(), n);
    });
    return {time, scan_check(out.get(), n)};
}

Measurement cub_scan_affine(int n) {
    auto in = generate<Affine>(n, [] __device__(u64 i) { return Affine{uniform<u32>(0, i) | 1, uniform<u32>(1, i)}; });
    Buffer<Affine> out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveScan(scratch, bytes, in.get(), out.get(), Compose{}, n);
    });
    return {time, checksum(out.get(), n)};
}

Measurement thrust_scan_wall(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    double time = measure_blocking([&] { thrust::inclusive_scan(thrust::device, in.get(), in.get() + n, out.get()); });
    return {time, checksum(out.get(), n)};
}

template <u64 percent, Clock clock = Clock::device> Measurement cub_select(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    Buffer<int> kept(1);
    auto select = [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, in.get(), out.get(), kept.get(), n, Below{threshold(percent)});
    };
    int count = 0;
    double time = clock == Clock::wall ? measure_cub_to_host(kept, count, select) : measure_cub(clock, select);
    return {time, checksum(out.get(), kept.read())};
}

Measurement thrust_select_wall(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    u32* end = out.get();
    double time = measure_blocking([&] {
        end = thrust::copy_if(thrust::device, in.get(), in.get() + n, out.get(), Below{threshold(50)});
    });
    return {time, checksum(out.get(), end - out.get())};
}

Measurement cub_partition(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(n);
    Buffer<int> kept(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DevicePartition::If(scratch, bytes, in.get(), out.get(), kept.get(), n, Below{threshold(50)});
    });
    // CUB writes the rejected items backwards, and is not charged for turning them round.
    const u32* items = out.get();
    u64 split = kept.read();
    return {time, checksum_by(n, [=] __device__(u64 i) { return items[i < split ? i : n - 1 - (i - split)]; })};
}

Buffer<u32> run_keys(int n) {
    return generate<u32>(n, [] __device__(u64 i) { return run_key(i); });
}

Measurement cub_dedup(int n) {
    auto in = run_keys(n);
    Buffer<u32> out(n);
    Buffer<int> runs(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::Unique(scratch, bytes, in.get(), out.get(), runs.get(), n);
    });
    return {time, checksum(out.get(), runs.read())};
}

Measurement cub_reduce_by_key(int n) {
    auto keys = run_keys(n), values = uniform_items<u32>(0, n);
    Buffer<u32> distinct(n), sums(n);
    Buffer<int> runs(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.get(), distinct.get(), values.get(), sums.get(),
                                              runs.get(), cuda::std::plus<>{}, n);
    });
    return {time, checksum(distinct.get(), sums.get(), runs.read())};
}

Measurement segmented_sum(int n, const Buffer<int>& offsets, int segments) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> sums(segments);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in.get(), sums.get(), segments, offsets.get(),
                                               offsets.get() + 1);
    });
    return {time, checksum(sums.get(), segments)};
}

// Segments start every `length` items, each but the first up to `jitter - 1` items late.
template <u32 length, u32 jitter> Measurement cub_segmented_even(int n) {
    u32 segments = std::max(n / length, 1u);
    auto offsets = generate<int>(segments + 1, [=] __device__(u64 j) {
        return j == 0 ? 0 : j == segments ? n : int(j * length + uniform<u32>(1, j) % jitter);
    });
    return segmented_sum(n, offsets, segments);
}

// Pareto lengths from 8 to 2^23: one segment in k is longer than 8k.
Measurement cub_segmented_power_law(int n) {
    std::vector<int> starts{0};
    while (starts.back() < n) {
        int length = (1 << 23) / ((uniform<u32>(1, starts.size() - 1) >> 12) + 1);
        starts.push_back(starts.back() + std::min(length, n - starts.back()));
    }
    Buffer<int> offsets(starts.size());
    check(cudaMemcpy(offsets.get(), starts.data(), starts.size() * sizeof(int), cudaMemcpyHostToDevice));
    return segmented_sum(n, offsets, starts.size() - 1);
}

const Cases cases{
    {"cub/scan-u32", cub_scan<u32>},
    {"cub/scan-u64", cub_scan<u64>},
    {"cub/scan-f32", cub_scan<f32>},
    {"cub/scan-affine", cub_scan_affine},
    {"cub/scan-wall", cub_scan<u32, Clock::wall>},
    {"thrust/scan-wall", thrust_scan_wall},
    {"cub/select-1", cub_select<1>},
    {"cub/select-50", cub_select<50>},
    {"cub/select-99", cub_select<99>},
    {"cub/select-wall", cub_select<50, Clock::wall>},
    {"thrust/select-wall", thrust_select_wall},
    {"cub/partition", cub_partition},
    {"cub/dedup", cub_dedup},
    {"cub/reduce-by-key", cub_reduce_by_key},
    {"cub/segmented-short", cub_segmented_even<8, 8>},
    {"cub/segmented-long", cub_segmented_even<65536, 1>},
    {"cub/segmented-power-law", cub_segmented_power_law},
};

}  // namespace
