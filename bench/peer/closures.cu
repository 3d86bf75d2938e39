// Lambdas that do arithmetic, under cub::DeviceTransform and nvcc's defaults, and cuRAND's Philox.
// src/kernels/functions.rs and closures.rs have the same in Rust.
#include <curand_kernel.h>

#include <cub/device/device_transform.cuh>
#include <cuda/iterator>

#include "data.cuh"

namespace {

// Uniform between two ends, which are in hundredths.
template <class T> Buffer<T> spread(u64 stream, size_t n, int low_end, int high_end) {
    T low = low_end / 100.0f, high = high_end / 100.0f;
    return generate<T>(n, [=] __device__(u64 i) { return fma(uniform<T>(stream, i), high - low, low); });
}

template <class T> f64 magnitude(const T* items, size_t n) {
    return total<f64>(n, [=] __device__(u64 i) { return fabs(f64(items[i])); });
}

template <class In, class Out, class F> double time_transform(In in, Out out, int n, F f, Clock clock = Clock::device) {
    return measure(clock, [&] { check(cub::DeviceTransform::Transform(in, out, n, cuda::proclaim_copyable_arguments(f))); });
}

template <class T, class F> Measurement transform(int n, const Shape& shape) {
    auto x = spread<T>(0, n, shape.number("low"), shape.number("high"));
    auto y = spread<T>(1, n, shape.number("low"), shape.number("high"));
    Buffer<T> out(n);
    double time;
    if constexpr (F::inputs == 1) {
        time = time_transform(x.get(), out.get(), n, F{});
    } else {
        time = time_transform(cuda::std::make_tuple(x.get(), y.get()), out.get(), n, F{});
    }
    return {time, magnitude(out.get(), n)};
}

// Defines a function object of `x`, or of `x` and `y`, and its cases for f32 and f64.
#define FUNCTION(name, count, ...)                                                       \
    struct Function_##name {                                                             \
        static constexpr int inputs = count;                                             \
        template <class T> __device__ T operator()(T x, T y = 0) const { __VA_ARGS__; }  \
    };                                                                                   \
    const Cases cases_##name{{"function/" #name "/f32", transform<f32, Function_##name>}, \
                             {"function/" #name "/f64", transform<f64, Function_##name>}};

FUNCTION(sqrt, 1, return sqrt(x))
FUNCTION(rsqrt, 1, return rsqrt(x))
FUNCTION(cbrt, 1, return cbrt(x))
FUNCTION(exp, 1, return exp(x))
FUNCTION(exp2, 1, return exp2(x))
FUNCTION(exp_m1, 1, return expm1(x))
FUNCTION(ln, 1, return log(x))
FUNCTION(ln_1p, 1, return log1p(x))
FUNCTION(log2, 1, return log2(x))
FUNCTION(log10, 1, return log10(x))
FUNCTION(sin, 1, return sin(x))
FUNCTION(cos, 1, return cos(x))
FUNCTION(sin_cos, 1, T s, c; sincos(x, &s, &c); return s + c)
FUNCTION(tan, 1, return tan(x))
FUNCTION(asin, 1, return asin(x))
FUNCTION(acos, 1, return acos(x))
FUNCTION(atan, 1, return atan(x))
FUNCTION(sinh, 1, return sinh(x))
FUNCTION(cosh, 1, return cosh(x))
FUNCTION(tanh, 1, return tanh(x))
FUNCTION(asinh, 1, return asinh(x))
FUNCTION(acosh, 1, return acosh(x))
FUNCTION(atanh, 1, return atanh(x))
FUNCTION(erf, 1, return erf(x))
FUNCTION(erfc, 1, return erfc(x))
FUNCTION(floor, 1, return floor(x))
FUNCTION(ceil, 1, return ceil(x))
FUNCTION(trunc, 1, return trunc(x))
FUNCTION(round, 1, return round(x))
FUNCTION(round_ties_even, 1, return rint(x))
FUNCTION(fract, 1, return x - trunc(x))
FUNCTION(powi, 1, return x * (x * x * (x * x)))
FUNCTION(powf, 2, return pow(x, y))
FUNCTION(log, 2, return log(x) / log(y))
FUNCTION(atan2, 2, return atan2(x, y))
FUNCTION(hypot, 2, return hypot(x, y))
FUNCTION(mul_add, 2, return fma(x, y, x))
FUNCTION(fmod, 2, return fmod(x, y))
FUNCTION(rem_euclid, 2, T rest = fmod(-x, y); return rest < 0 ? rest + fabs(y) : rest)
FUNCTION(div_euclid, 2, T whole = trunc(-x / y); return fmod(-x, y) < 0 ? whole - copysign(T(1), y) : whole)

struct Prices {
    __device__ cuda::std::tuple<f32, f32> operator()(f32 spot, f32 strike, f32 years) const {
        constexpr f32 rate = 0.02f, volatility = 0.3f, root_half = 0.70710678f;
        f32 spread = volatility * sqrtf(years);
        f32 d1 = (logf(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
        f32 n1 = 0.5f * erfcf(-d1 * root_half), n2 = 0.5f * erfcf(-(d1 - spread) * root_half);
        f32 discounted = strike * expf(-rate * years);
        return {spot * n1 - discounted * n2, discounted * (1 - n2) - spot * (1 - n1)};
    }
};

Measurement black_scholes(int n) {
    auto spot = spread<f32>(0, n, 500, 3000), strike = spread<f32>(1, n, 100, 10000), years = spread<f32>(2, n, 25, 1000);
    Buffer<f32> call(n), put(n);
    auto in = cuda::std::make_tuple(spot.get(), strike.get(), years.get());
    double time = time_transform(in, cuda::std::make_tuple(call.get(), put.get()), n, Prices{});
    return {time, magnitude(call.get(), n) * magnitude(put.get(), n)};
}

struct Haversine {
    static constexpr int inputs = 2;
    template <class T> __device__ T operator()(T latitude, T longitude) const {
        T north = sin((latitude - T(0.875)) * T(0.5)), east = sin((longitude - T(0.125)) * T(0.5));
        return T(12742) * asin(sqrt(north * north + cos(latitude) * T(0.640625) * east * east));
    }
};

struct Sigmoid {
    static constexpr int inputs = 1;
    __device__ f32 operator()(f32 x) const { return 1 / (1 + expf(-x)); }
};

struct Polynomial {
    static constexpr int inputs = 1;
    __device__ f32 operator()(f32 x) const {
        f32 sum = 1;
#pragma unroll
        for (int term = 1; term < 200; term++) sum = sum * x + 1.0f / term;
        return sum;
    }
};

template <bool is_approximate> struct Waves {
    static constexpr int inputs = 1;
    __device__ f32 operator()(f32 x) const {
        f32 sum = 0;
#pragma unroll
        for (int term = 1; term < 17; term++) {
            sum += is_approximate ? __sinf(x * term) * __expf(__fdividef(-x * x, term)) : sinf(x * term) * expf(-x * x / term);
        }
        return sum;
    }
};

struct Saxpy {
    static constexpr int inputs = 2;
    __device__ f32 operator()(f32 x, f32 y) const { return 2 * x + y; }
};

template <class T, int size> struct Vector {
    T at[size];
};

struct Unit {
    template <class T, int size> __device__ Vector<T, size> operator()(Vector<T, size> vector) const {
        T sum = vector.at[0] * vector.at[0];
        for (int i = 1; i < size; i++) sum += vector.at[i] * vector.at[i];
        T scale = 1 / sqrt(sum);
        for (T& x : vector.at) x *= scale;
        return vector;
    }
};

template <int size, class T> Vector<T, size>* as_vectors(const Buffer<T>& items) {
    return reinterpret_cast<Vector<T, size>*>(items.get());
}

template <class T, int size> Measurement normalize(int n) {
    auto in = spread<T>(0, size_t(n) * size, -100, 200);
    Buffer<T> out(size_t(n) * size);
    double time = time_transform(as_vectors<size>(in), as_vectors<size>(out), n, Unit{});
    return {time, magnitude(out.get(), size_t(n) * size)};
}

struct SwapChannels {
    __device__ Vector<u8, 3> operator()(Vector<u8, 3> pixel) const { return {pixel.at[2], pixel.at[1], u8(255 - pixel.at[0])}; }
};

Measurement swap_channels(int n) {
    auto in = uniform_items<u8>(0, size_t(n) * 3);
    Buffer<u8> out(size_t(n) * 3);
    double time = time_transform(as_vectors<3>(in), as_vectors<3>(out), n, SwapChannels{});
    return {time, checksum(out.get(), size_t(n) * 3)};
}

// Both forms of a captured array are timed: a plain pointer, and the read-only path.
template <bool is_read_only> __device__ f32 load(const f32* from) { return is_read_only ? __ldg(from) : *from; }

template <bool is_read_only> struct Stencil {
    const f32* x;
    int n, width;
    __device__ f32 operator()(int at) const {
        auto get = [&](int step) { return load<is_read_only>(x + at + step); };
        return at >= width && at + width < n ? 0.2f * (get(-width) + get(-1) + get(0) + get(1) + get(width)) : get(0);
    }
};

Measurement stencil(int n) {
    auto x = spread<f32>(0, n, 0, 100);
    Buffer<f32> out(n);
    auto run = [&](auto f) { return time_transform(cuda::counting_iterator<int>(0), out.get(), n, f, Clock::wall); };
    double time = std::min(run(Stencil<false>{x.get(), n, 10000}), run(Stencil<true>{x.get(), n, 10000}));
    return {time, magnitude(out.get(), n)};
}

template <bool is_read_only> struct Nearest {
    const f32* centres;
    int count;
    __device__ u32 operator()(Vector<f32, 3> point) const {
        f32 least = INFINITY;
        u32 best = 0;
        for (int index = 0; index < count; index++) {
            auto step = [&](int axis) { return point.at[axis] - load<is_read_only>(centres + 3 * index + axis); };
            f32 dx = step(0), dy = step(1), dz = step(2), distance = dx * dx + dy * dy + dz * dz;
            if (distance < least) least = distance, best = index;
        }
        return best;
    }
};

Measurement nearest(int n) {
    auto whole = [](u64 stream, size_t count) {
        return generate<f32>(3 * count, [=] __device__(u64 i) { return floorf(uniform<f32>(stream, i) * 300); });
    };
    Buffer<f32> points = whole(0, n), centres = whole(1, 64);
    Buffer<u32> out(n);
    auto run = [&](auto f) {
        double time = time_transform(as_vectors<3>(points), out.get(), n, f);
        return Measurement{time, checksum(out.get(), n)};
    };
    return faster(run(Nearest<false>{centres.get(), 64}), run(Nearest<true>{centres.get(), 64}));
}

using Philox = curandStatePhilox4_32_10_t;

__device__ float4 uniform_single(Philox* state) { return curand_uniform4(state); }
__device__ double2 uniform_double(Philox* state) { return curand_uniform2_double(state); }
__device__ float4 normal_single(Philox* state) { return curand_normal4(state); }
__device__ double2 normal_double(Philox* state) { return curand_normal2_double(state); }

// This keeps the slight bias that ours removes.
__device__ uint4 integers(Philox* state) {
    uint4 words = curand4(state);
    return {__umulhi(words.x, 1001), __umulhi(words.y, 1001), __umulhi(words.z, 1001), __umulhi(words.w, 1001)};
}

template <class Block, Block (*draw)(Philox*)> __global__ void draw_kernel(Block* out, int blocks) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    Philox state;
    curand_init(1, thread, 0, &state);
    for (int i = thread; i < blocks; i += gridDim.x * blockDim.x) out[i] = draw(&state);
}

// The fastest of several numbers of 16-byte blocks for each thread.
template <class T, class Block, Block (*draw)(Philox*)> Measurement drawn(int n) {
    Buffer<T> out(n);
    int blocks = n / (sizeof(Block) / sizeof(T));
    double time = INFINITY;
    for (int each : {1, 4, 16, 64}) {
        auto launch = [&] { draw_kernel<Block, draw><<<blocks / (256 * each) + 1, 256>>>(reinterpret_cast<Block*>(out.get()), blocks); };
        time = std::min(time, measure(Clock::device, launch));
    }
    return {time, magnitude(out.get(), n)};
}

const Cases cases{
    {"closure/black-scholes", black_scholes},
    {"closure/haversine/f32", transform<f32, Haversine>},
    {"closure/haversine/f64", transform<f64, Haversine>},
    {"closure/sigmoid/f32", transform<f32, Sigmoid>},
    {"closure/fused-polynomial/f32", transform<f32, Polynomial>},
    {"closure/waves/f32", transform<f32, Waves<false>>},
    {"closure/approximate-waves/f32", transform<f32, Waves<true>>},
    {"closure/saxpy/f32", transform<f32, Saxpy>},
    {"closure/normalize-12", normalize<f32, 3>},
    {"closure/normalize-20", normalize<f32, 5>},
    {"closure/normalize-24", normalize<f64, 3>},
    {"closure/normalize-32", normalize<f32, 8>},
    {"closure/swap-channels-3", swap_channels},
    {"closure/stencil", stencil},
    {"closure/nearest-of-64", nearest},
    {"random/uniform/f32", drawn<f32, float4, uniform_single>},
    {"random/uniform/f64", drawn<f64, double2, uniform_double>},
    {"random/normal/f32", drawn<f32, float4, normal_single>},
    {"random/normal/f64", drawn<f64, double2, normal_double>},
    {"random/integers/u32", drawn<u32, uint4, integers>},
};

}  // namespace
