// Fused work on users' types and operators, each in Thrust's form and in CUB's.
#include <thrust/iterator/zip_iterator.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include <cmath>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_transform.cuh>

#include "data.cuh"

namespace {

enum class Library { thrust, cub };

struct Saxpy {
    f32 a;
    __host__ __device__ f32 operator()(f32 x, f32 y) const { return a * x + y; }
};

struct Product {
    __host__ __device__ f32 operator()(cuda::std::tuple<f32, f32> pair) const {
        return cuda::std::get<0>(pair) * cuda::std::get<1>(pair);
    }
};

struct alignas(8) Point {
    f32 x, y;
};

struct alignas(16) Box {
    Point low, high;
};

struct BoxOf {
    __host__ __device__ Box operator()(Point point) const { return {point, point}; }
};

struct Enclose {
    __host__ __device__ Box operator()(Box a, Box b) const {
        return {{fminf(a.low.x, b.low.x), fminf(a.low.y, b.low.y)},
                {fmaxf(a.high.x, b.high.x), fmaxf(a.high.y, b.high.y)}};
    }
};

// `m2` is the sum of squared distances from the mean.
struct Moments {
    f32 count, mean, m2;
};

struct MomentsOf {
    __host__ __device__ Moments operator()(f32 item) const { return {1, item, 0}; }
};

struct Pool {
    __host__ __device__ Moments operator()(Moments a, Moments b) const {
        f32 count = a.count + b.count, delta = b.mean - a.mean, share = b.count / count;
        return {count, a.mean + delta * share, a.m2 + b.m2 + delta * delta * a.count * share};
    }
};

struct OneIfBelow {
    u32 bound;
    __host__ __device__ u32 operator()(u32 item) const { return item < bound; }
};

// The time and the result of a fused map and reduce.
template <Library library, class In, class Map, class T, class Op>
std::pair<double, T> map_reduce(In in, int n, Map map, T init, Op op) {
    if constexpr (library == Library::thrust) {
        T result = init;
        double time = measure_thrust(Clock::device, [&](auto policy) {
            result = thrust::transform_reduce(policy, in, in + n, map, init, op);
        });
        return {time, result};
    } else {
        Buffer<T> result(1);
        double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
            return cub::DeviceReduce::TransformReduce(scratch, bytes, in, result.get(), n, op, map, init);
        });
        return {time, result.read()};
    }
}

template <Library library> Measurement saxpy(int n) {
    auto x = uniform_items<f32>(0, n), y = uniform_items<f32>(1, n);
    Buffer<f32> out(n);
    // The product is exact, so that the result is the same with and without a fused multiply-add.
    auto op = cuda::proclaim_copyable_arguments(Saxpy{2});
    double time = measure(Clock::device, [&] {
        if (library == Library::thrust) {
            thrust::transform(thrust::cuda::par_nosync, x.get(), x.get() + n, y.get(), out.get(), op);
        } else {
            check(cub::DeviceTransform::Transform(cuda::std::make_tuple(x.get(), y.get()), out.get(), n, op));
        }
    });
    return {time, checksum(out.get(), n)};
}

template <Library library> Measurement dot(int n) {
    auto x = uniform_items<f32>(0, n), y = uniform_items<f32>(1, n);
    auto pairs = thrust::make_zip_iterator(x.get(), y.get());
    auto [time, sum] = map_reduce<library>(pairs, n, Product{}, f32(0), cuda::std::plus<>{});
    return {time, f64(sum)};
}

template <Library library> Measurement filter_count(int n) {
    auto in = uniform_items<u32>(0, n);
    auto [time, count] = map_reduce<library>(in.get(), n, OneIfBelow{threshold(50)}, u32(0), cuda::std::plus<>{});
    return {time, u64(count)};
}

template <Library library> Measurement bounding_box(int n) {
    auto points = generate<Point>(n, [] __device__(u64 i) { return Point{centered(0, i), centered(1, i)}; });
    Box empty{{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    auto [time, box] = map_reduce<library>(points.get(), n, BoxOf{}, empty, Enclose{});
    return {time, mix(bits(box.low), bits(box.high))};
}

template <Library library> Measurement mean_variance(int n) {
    auto in = uniform_items<f32>(0, n);
    auto [time, moments] = map_reduce<library>(in.get(), n, MomentsOf{}, Moments{}, Pool{});
    return {time, f64(moments.mean) + f64(moments.m2) / n};
}

const Cases cases{
    {"thrust/saxpy", saxpy<Library::thrust>},
    {"cub/saxpy", saxpy<Library::cub>},
    {"thrust/dot", dot<Library::thrust>},
    {"cub/dot", dot<Library::cub>},
    {"thrust/filter-count", filter_count<Library::thrust>},
    {"cub/filter-count", filter_count<Library::cub>},
    {"thrust/bounding-box", bounding_box<Library::thrust>},
    {"cub/bounding-box", bounding_box<Library::cub>},
    {"thrust/mean-variance", mean_variance<Library::thrust>},
    {"cub/mean-variance", mean_variance<Library::cub>},
};

}  // namespace
