// Fill, copy and allocation.
#include <thrust/device_vector.h>
#include <thrust/fill.h>

#include <cub/device/device_transform.cuh>

#include "data.cuh"

namespace {

constexpr u32 fill_value = 7;

struct Constant {
    u32 value;
    __device__ u32 operator()() const { return value; }
};

Measurement cuda_memset(int n) {
    Buffer<u8> out(n);
    double time = measure(Clock::device, [&] { check(cudaMemsetAsync(out.get(), fill_value, n)); });
    return {time, checksum(out.get(), n)};
}

template <class T, size_t from, size_t to> Measurement cuda_copy(int n) {
    auto in = uniform_items<T>(0, from + n);
    Buffer<T> out(to + n);
    double time = measure(Clock::device, [&] { copy_on_device(out.get() + to, in.get() + from, n); });
    return {time, checksum(out.get() + to, n)};
}

Measurement thrust_fill_wall(int n) {
    Buffer<u32> out(n);
    double time = measure(Clock::wall, [&] { thrust::fill_n(thrust::cuda::par_nosync, out.get(), n, fill_value); });
    return {time, checksum(out.get(), n)};
}

Measurement cub_fill_wall(int n) {
    Buffer<u32> out(n);
    double time = measure(Clock::wall, [&] {
        check(cub::DeviceTransform::Transform(cuda::std::tuple<>{}, out.get(), n, Constant{fill_value}));
    });
    return {time, checksum(out.get(), n)};
}

Measurement thrust_filled_wall(int n) {
    auto filled = [&] { return thrust::device_vector<u32>(n, fill_value); };
    double time = measure_blocking(filled);
    return {time, checksum(filled().data().get(), n)};
}

const Cases cases{
    {"cuda/memset", cuda_memset},
    {"cuda/copy-u32", cuda_copy<u32, 0, 0>},
    {"cuda/copy-u32-offset", cuda_copy<u32, 1, 2>},
    {"cuda/copy-u8-offset", cuda_copy<u8, 1, 2>},
    {"thrust/fill-wall", thrust_fill_wall},
    {"cub/fill-wall", cub_fill_wall},
    {"thrust/filled-wall", thrust_filled_wall},
};

}  // namespace
