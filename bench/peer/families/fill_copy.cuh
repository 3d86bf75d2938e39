// Fill and copy, each as the faster of CUB's transform and the runtime's own call.
#include <cstring>
#include <cub/device/device_transform.cuh>

#include "../inputs.cuh"

namespace {

template <class T> Measurement fill(int n, const Shape& shape) {
    Buffer<T> all(n + 1);
    T *out = all.get() + shape.number("offset"), item = random_items<T>(1).read();
    double time = measure(Clock::device, [&] { check(cub::DeviceTransform::Fill(out, n, item)); });
    if constexpr (sizeof(T) == 1) {
        time = std::min(time, measure(Clock::device, [&] { check(cudaMemsetAsync(out, item, n)); }));
    }
    return {time, digest(out, n)};
}

template <class T> Measurement copy(int n, const Shape& shape) {
    int offset = shape.number("offset");
    Buffer<T> source = random_items<T>(n + 1), destination(n + 2);
    T *in = source.get() + offset, *out = destination.get() + 2 * offset;
    auto same = cuda::proclaim_copyable_arguments(cuda::std::identity{});
    double time = measure(Clock::device, [&] { check(cub::DeviceTransform::Transform(in, out, n, same)); });
    time = std::min(time, measure(Clock::device, [&] { copy_on_device(out, in, n); }));
    return {time, digest(out, n)};
}

}  // namespace
