// Reductions of primitive types.
#include <thrust/reduce.h>

#include <cub/device/device_reduce.cuh>

#include "data.cuh"

namespace {

template <class T> Measurement cub_sum(int n) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> sum(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, in.get(), sum.get(), n);
    });
    return {time, std::conditional_t<std::is_integral_v<T>, u64, f64>(sum.read())};
}

template <class T> Measurement cub_min(int n) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> least(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Min(scratch, bytes, in.get(), least.get(), n);
    });
    return {time, bits(least.read())};
}

template <class T> Measurement cub_argmin(int n) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> least(1);
    Buffer<std::int64_t> index(1);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ArgMin(scratch, bytes, in.get(), least.get(), index.get(), n);
    });
    return {time, mix(index.read(), bits(least.read()))};
}

Measurement thrust_sum_wall(int n) {
    auto in = uniform_items<u32>(0, n);
    u32 sum = 0;
    double time = measure_blocking([&] { sum = thrust::reduce(thrust::device, in.get(), in.get() + n); });
    return {time, u64(sum)};
}

Measurement cub_sum_wall(int n) {
    auto in = uniform_items<u32>(0, n);
    Buffer<u32> out(1);
    u32 sum = 0;
    double time = measure_cub_to_host(out, sum, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, in.get(), out.get(), n);
    });
    return {time, u64(sum)};
}

const Cases cases{
    {"cub/sum-u8", cub_sum<u8>},
    {"cub/sum-u32", cub_sum<u32>},
    {"cub/sum-f32", cub_sum<f32>},
    {"cub/sum-f64", cub_sum<f64>},
    {"cub/min-u8", cub_min<u8>},
    {"cub/min-u32", cub_min<u32>},
    {"cub/min-f32", cub_min<f32>},
    {"cub/min-f64", cub_min<f64>},
    {"cub/argmin-u8", cub_argmin<u8>},
    {"cub/argmin-u32", cub_argmin<u32>},
    {"cub/argmin-f32", cub_argmin<f32>},
    {"cub/argmin-f64", cub_argmin<f64>},
    {"thrust/sum-wall", thrust_sum_wall},
    {"cub/sum-wall", cub_sum_wall},
};

}  // namespace
