// Reductions, with the result left on the device or brought to the host.
#include <thrust/iterator/zip_iterator.h>

#include <cub/device/device_reduce.cuh>

#include "../inputs.cuh"

namespace {

// Times `call(scratch, bytes, result)`, and checks the first `count` items of its result.
template <class T, class Call> Measurement measure_result(const Shape& shape, int count, Call call) {
    Buffer<T> on_device(count);
    bool is_to_host = shape.is("result", "host");
    T* result = is_to_host ? mapped<T>() : on_device.get();
    double time = measure_cub(is_to_host ? Clock::wall : Clock::device,
                              [&](void* scratch, size_t& bytes) { return call(scratch, bytes, result); });
    return {time, digest(result, count)};
}

template <class Op, class T> Measurement reduce(int n, const Shape& shape) {
    auto in = operands<Op, T>(n);
    return measure_result<T>(shape, 1, [&](void* scratch, size_t& bytes, T* result) {
        return cub::DeviceReduce::Reduce(scratch, bytes, in.get(), result, n, combine<Op, T>, initial<Op, T>);
    });
}

template <class T, class Wide> Measurement sum_as(int n, const Shape& shape) {
    auto in = operands<Sum, T>(n);
    return measure_result<Wide>(shape, 1, [&](void* scratch, size_t& bytes, Wide* result) {
        return cub::DeviceReduce::Sum(scratch, bytes, in.get(), result, n);
    });
}

template <class T> struct alignas(2 * sizeof(T)) Extremes {
    T least, greatest;
};

struct Widen {
    template <class T> __device__ Extremes<T> operator()(T item) const { return {item, item}; }

    template <class T> __device__ Extremes<T> operator()(Extremes<T> a, Extremes<T> b) const {
        return {cuda::minimum<T>{}(a.least, b.least), cuda::maximum<T>{}(a.greatest, b.greatest)};
    }
};

template <class T> Measurement minmax(int n, const Shape& shape) {
    auto in = random_items<T>(n);
    Extremes<T> none{initial<Min, T>, initial<Max, T>};
    return measure_result<T>(shape, 2, [&](void* scratch, size_t& bytes, T* result) {
        auto both = reinterpret_cast<Extremes<T>*>(result);
        return cub::DeviceReduce::TransformReduce(scratch, bytes, in.get(), both, n, Widen{}, Widen{}, none);
    });
}

template <class T> Measurement argmin(int n, const Shape& shape) {
    Buffer<T> in = random_items<T>(n), least(1);
    T* value = shape.is("result", "host") ? mapped<T>(1) : least.get();
    return measure_result<i64>(shape, 1, [&](void* scratch, size_t& bytes, i64* index) {
        return cub::DeviceReduce::ArgMin(scratch, bytes, in.get(), value, index, n);
    });
}

template <class T> Measurement argmax(int n, const Shape& shape) {
    Buffer<T> in = random_items<T>(n), greatest(1);
    T* value = shape.is("result", "host") ? mapped<T>(1) : greatest.get();
    return measure_result<i64>(shape, 1, [&](void* scratch, size_t& bytes, i64* index) {
        return cub::DeviceReduce::ArgMax(scratch, bytes, in.get(), value, index, n);
    });
}

template <class T> struct OneIfEqual {
    T value;
    __device__ u32 operator()(T item) const { return item == value; }
};

template <class T> Measurement count(int n, const Shape& shape) {
    auto in = make<T>(n, {Pattern::below, 0, 100});
    return measure_result<u32>(shape, 1, [&](void* scratch, size_t& bytes, u32* result) {
        return cub::DeviceReduce::TransformReduce(scratch, bytes, in.get(), result, n, combine<Sum, u32>,
                                                  OneIfEqual<T>{7}, u32(0));
    });
}

template <class Result, class Function> struct OfPair {
    template <class Pair> __device__ Result operator()(Pair pair) const {
        return Function{}(cuda::std::get<0>(pair), cuda::std::get<1>(pair));
    }
};

template <class T> Measurement dot(int n, const Shape& shape) {
    auto x = operands<Sum, T>(n), y = operands<Sum, T>(n, 1);
    return measure_result<T>(shape, 1, [&](void* scratch, size_t& bytes, T* result) {
        return cub::DeviceReduce::TransformReduce(scratch, bytes, thrust::make_zip_iterator(x.get(), y.get()), result,
                                                  n, combine<Sum, T>, OfPair<T, cuda::std::multiplies<T>>{}, T(0));
    });
}

template <class T> Measurement equals(int n, const Shape& shape) {
    auto x = random_items<T>(n), y = random_items<T>(n);
    return measure_result<u32>(shape, 1, [&](void* scratch, size_t& bytes, u32* result) {
        return cub::DeviceReduce::TransformReduce(scratch, bytes, thrust::make_zip_iterator(x.get(), y.get()), result,
                                                  n, combine<BitAnd, u32>, OfPair<u32, cuda::std::equal_to<T>>{},
                                                  u32(1));
    });
}

}  // namespace
