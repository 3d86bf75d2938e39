// Work with scattered access: histograms, gather, scatter and binary search.
#include <thrust/binary_search.h>
#include <thrust/gather.h>
#include <thrust/scatter.h>

#include <cub/device/device_histogram.cuh>

#include "data.cuh"

namespace {

enum class Samples { uniform, equal };

template <class T, int bins, Samples samples> Measurement cub_histogram(int n) {
    auto sample = [] __device__(u64 i) { return T(samples == Samples::equal ? 7 : uniform<T>(0, i) % bins); };
    auto in = generate<T>(n, sample);
    Buffer<u32> counts(bins);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, in.get(), counts.get(), bins + 1, 0, bins, n);
    });
    return {time, checksum(counts.get(), bins)};
}

Buffer<u32> permutation(int n) {
    return generate<u32>(n, [=] __device__(u64 i) { return permuted(i, n); });
}

struct Triple {
    u32 words[3];
};

enum class Move { gather, scatter };

template <class T, Move move> Measurement thrust_permute(int n) {
    size_t words = size_t(n) * (sizeof(T) / sizeof(u32));
    auto in = uniform_items<u32>(0, words), indices = permutation(n);
    Buffer<u32> out(words);
    auto from = reinterpret_cast<const T*>(in.get());
    auto to = reinterpret_cast<T*>(out.get());
    double time = measure_thrust([&](auto policy) {
        if (move == Move::gather) {
            thrust::gather(policy, indices.get(), indices.get() + n, from, to);
        } else {
            thrust::scatter(policy, from, from + n, indices.get(), to);
        }
    });
    return {time, checksum(out.get(), words)};
}

Measurement thrust_lower_bound(int n) {
    int count = n / 4;
    auto sorted = sorted_items(0, n), needles = uniform_items<u32>(1, count);
    Buffer<u32> out(count);
    double time = measure_thrust([&](auto policy) {
        thrust::lower_bound(policy, sorted.get(), sorted.get() + n, needles.get(), needles.get() + count, out.get());
    });
    return {time, checksum(out.get(), count)};
}

const Cases cases{
    {"cub/histogram-u8", cub_histogram<u8, 256, Samples::uniform>},
    {"cub/histogram-u8-equal", cub_histogram<u8, 256, Samples::equal>},
    {"cub/histogram-u32", cub_histogram<u32, 4096, Samples::uniform>},
    {"cub/histogram-u32-equal", cub_histogram<u32, 4096, Samples::equal>},
    {"thrust/gather", thrust_permute<u32, Move::gather>},
    {"thrust/scatter", thrust_permute<u32, Move::scatter>},
    {"thrust/gather-12", thrust_permute<Triple, Move::gather>},
    {"thrust/scatter-12", thrust_permute<Triple, Move::scatter>},
    {"thrust/lower-bound", thrust_lower_bound},
};

}  // namespace
