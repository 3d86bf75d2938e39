// The built-ins that treat each item on its own.
#include <thrust/swap.h>

#include <cub/device/device_transform.cuh>
#include <cuda/iterator>

#include "../inputs.cuh"

namespace {

template <class T> struct Term {
    T start, step;
    __device__ T operator()(int index) const { return start + step * T(index); }
};

template <class T> Measurement sequence(int n, const Shape&) {
    Buffer<T> out(n);
    double time = measure(Clock::device, [&] {
        check(cub::DeviceTransform::Transform(cuda::counting_iterator<int>(0), out.get(), n, Term<T>{0, 2}));
    });
    return {time, digest(out.get(), n)};
}

template <class T> struct Equals {
    T value;
    __device__ bool operator()(T item) const { return item == value; }
};

template <class T> struct Replace {
    T old_value, new_value;
    __device__ T operator()(T item) const { return item == old_value ? new_value : item; }
};

// The faster of writing every item, and writing only those that change.
template <class T> Measurement replace(int n, const Shape& shape) {
    Buffer<T> in = make<T>(n, {Pattern::flags, 0, u64(shape.number("share"))}), buffer(n);
    T* items = buffer.get();
    auto is_old = cuda::proclaim_copyable_arguments(Equals<T>{1});
    auto replaced = cuda::proclaim_copyable_arguments(Replace<T>{1, 7});
    auto run = [&](const Step& work) {
        double time = measure(Clock::device, work, [&] { copy_on_device(items, in.get(), n); });
        return Measurement{time, digest(items, n)};
    };
    return faster(run([&] { check(cub::DeviceTransform::Transform(items, items, n, replaced)); }),
                  run([&] { check(cub::DeviceTransform::TransformIf(items, items, n, is_old, replaced)); }));
}

template <class T> Measurement swap(int n, const Shape&) {
    Buffer<T> first = random_items<T>(n), second = random_items<T>(n, 1);
    auto exchange = [&](auto policy) { thrust::swap_ranges(policy, first.get(), first.get() + n, second.get()); };
    double time = measure_thrust(Clock::device, exchange);
    first = random_items<T>(n), second = random_items<T>(n, 1);
    ScratchPool pool;
    exchange(thrust::cuda::par_nosync(pool));
    return {time, digest(first.get(), second.get(), n)};
}

}  // namespace
