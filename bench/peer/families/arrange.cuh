// Moving items about. The peer never checks an index.
#include <thrust/gather.h>
#include <thrust/random.h>
#include <thrust/reverse.h>
#include <thrust/scatter.h>
#include <thrust/shuffle.h>

#include <cub/device/device_copy.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_transform.cuh>
#include <cuda/iterator>
#include <cuda/std/algorithm>

#include "../data.cuh"
#include "../inputs.cuh"

namespace {

template <class I> Buffer<I> make_indices(int n, const Shape& shape) {
    if (shape.is("indices", "few")) return make<I>(n, {Pattern::below, 1, u64(std::min(n, 1000))});
    u64 reach = shape.is("indices", "ordered") ? 1 : shape.is("indices", "nearby") ? 1024 : n;
    return make<I>(n, {Pattern::permutation, 1, reach});
}

template <class T> struct ItemAt {
    const T* items;
    template <class I> __device__ T operator()(I index) const { return items[index]; }
};

// The faster of Thrust's gather and a transform of the indices.
template <class T, class I> Measurement gather_on(Clock clock, int n, const Shape& shape) {
    Buffer<T> in = random_items<T>(n), out(n);
    auto indices = make_indices<I>(n, shape);
    double with_thrust = measure_thrust(clock, [&](auto policy) {
        thrust::gather(policy, indices.get(), indices.get() + n, in.get(), out.get());
    });
    Measurement first{with_thrust, digest(out.get(), n)};
    auto item_at = cuda::proclaim_copyable_arguments(ItemAt<T>{in.get()});
    double time = measure(clock, [&] { check(cub::DeviceTransform::Transform(indices.get(), out.get(), n, item_at)); });
    return faster(first, {time, digest(out.get(), n)});
}

template <class T, class I> Measurement scatter_on(Clock clock, int n, const Shape& shape) {
    Buffer<T> in = random_items<T>(n), out(n);
    auto indices = make_indices<I>(n, shape);
    double time = measure_thrust(clock, [&](auto policy) {
        thrust::scatter(policy, in.get(), in.get() + n, indices.get(), out.get());
    });
    return {time, digest(out.get(), n)};
}

template <class T> Measurement gather(int n, const Shape& shape) { return gather_on<T, u32>(Clock::device, n, shape); }

template <class T> Measurement scatter(int n, const Shape& shape) { return scatter_on<T, u32>(Clock::device, n, shape); }

template <class T, class I> Measurement checking_gather(int n, const Shape& shape) {
    return gather_on<T, I>(Clock::wall, n, shape);
}

template <class T, class I> Measurement checking_scatter(int n, const Shape& shape) {
    return scatter_on<T, I>(Clock::wall, n, shape);
}

template <class T> struct Repeated {
    const T* items;
    __host__ __device__ auto operator()(u32 run) const { return cuda::constant_iterator<T>(items[run]); }
};

template <class T> struct Destination {
    T* out;
    __host__ __device__ T* operator()(u32 start) const { return out + start; }
};

template <class T> struct ItemOfOutput {
    const T* items;
    const u32* ends;
    int runs;
    __device__ T operator()(u32 index) const { return items[cuda::std::upper_bound(ends, ends + runs, index) - ends]; }
};

// A scan of the counts, and then the faster of a batched copy and a search for each output. The peer knows the total
// beforehand, and is not charged for bringing it to the host.
template <class T> Measurement expand(int n, const Shape& shape) {
    int run = std::min(shape.number("run"), n), runs = n / run;
    auto in = random_items<T>(runs);
    Buffer<u32> counts = make<u32>(runs, {Pattern::below, 1, 2 * u64(run) + 1}), offsets(runs + 1);
    offsets.write(0, 0);
    Step scan = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, counts.get(), offsets.get() + 1, runs);
    });
    scan();
    int total = offsets.read(runs);
    Buffer<T> out(total);
    auto after_scan = [&](const Step& write) {
        double time = measure(Clock::wall, [&] { scan(), write(); });
        return Measurement{time, digest(out.get(), total)};
    };
    cuda::counting_iterator<u32> positions(0);
    auto searched = after_scan([&] {
        ItemOfOutput<T> item{in.get(), offsets.get() + 1, runs};
        check(cub::DeviceTransform::Transform(positions, out.get(), total, item));
    });
    return faster(searched, after_scan(with_scratch([&](void* scratch, size_t& bytes) {
        auto sources = cuda::make_transform_iterator(positions, Repeated<T>{in.get()});
        auto destinations = cuda::make_transform_iterator(offsets.get(), Destination<T>{out.get()});
        return cub::DeviceCopy::Batched(scratch, bytes, sources, destinations, counts.get(), runs);
    })));
}

template <class T> Measurement reverse(int n, const Shape&) {
    Buffer<T> in = random_items<T>(n), items(n);
    auto turn = [&](auto policy) { thrust::reverse(policy, items.get(), items.get() + n); };
    double time = measure_thrust(Clock::device, turn, [&] { copy_on_device(items.get(), in.get(), n); });
    return {time, digest(items.get(), n)};
}

// CCCL has no rotation. Three copies by way of scratch do it.
template <class T> Measurement rotate(int n, const Shape&) {
    Buffer<T> in = random_items<T>(n), items(n), spare(n);
    int count = n / 3;
    auto turn = [&] {
        copy_on_device(spare.get(), items.get(), n);
        copy_on_device(items.get(), spare.get() + count, n - count);
        copy_on_device(items.get() + (n - count), spare.get(), count);
    };
    double time = measure(Clock::device, turn, [&] { copy_on_device(items.get(), in.get(), n); });
    return {time, digest(items.get(), n)};
}

// The two sides give different orders, so only the sum of the items is compared.
template <class T> Measurement shuffle(int n, const Shape&) {
    auto buffer = random_items<T>(n);
    T* items = buffer.get();
    thrust::default_random_engine engine(1);
    double time = measure_thrust(Clock::device, [&](auto policy) { thrust::shuffle(policy, items, items + n, engine); });
    return {time, u64(T(total<unsigned long long>(n, [=] __device__(u64 i) { return items[i]; })))};
}

}  // namespace
