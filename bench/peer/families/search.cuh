// The first item that meets a condition, and searches in a sorted table.
#include <thrust/binary_search.h>
#include <thrust/iterator/zip_iterator.h>

#include <cub/device/device_find.cuh>

#include "../inputs.cuh"

namespace {

// Zeros, but for a one at `found-at` percent of the way.
template <class T> Buffer<T> haystack(int n, const Shape& shape) {
    auto items = make<T>(n, {Pattern::constant});
    items.write(u64(n - 2) * shape.number("found-at") / 100, 1);
    return items;
}

// The faster of writing the position to mapped memory, and copying it there.
template <class Items, class Condition> Measurement find(Items items, int n, Condition condition) {
    Buffer<int> on_device(1);
    int* on_host = mapped<int>();
    auto run = [&](int* found) {
        Step search = with_scratch([&](void* scratch, size_t& bytes) {
            return cub::DeviceFind::FindIf(scratch, bytes, items, found, condition, n);
        });
        double time = measure(Clock::wall, [&] {
            search();
            if (found != on_host) check(cudaMemcpyAsync(on_host, found, sizeof(int), cudaMemcpyDeviceToHost));
        });
        return Measurement{time, u64(*on_host)};
    };
    return faster(run(on_device.get()), run(on_host));
}

template <class T> struct Equals {
    T value;
    __device__ bool operator()(T item) const { return item == value; }
};

template <class Function> struct OfPair {
    template <class Pair> __device__ bool operator()(Pair pair) const {
        return Function{}(cuda::std::get<0>(pair), cuda::std::get<1>(pair));
    }
};

template <class T> Measurement position(int n, const Shape& shape) {
    auto items = haystack<T>(n, shape);
    return find(items.get(), n, Equals<T>{1});
}

template <class T> Measurement mismatch(int n, const Shape& shape) {
    auto x = haystack<T>(n, shape), y = make<T>(n, {Pattern::constant});
    return find(thrust::make_zip_iterator(x.get(), y.get()), n, OfPair<cuda::std::not_equal_to<T>>{});
}

template <class T> Measurement sorted_len(int n, const Shape& shape) {
    auto items = haystack<T>(n, shape);
    return find(thrust::make_zip_iterator(items.get(), items.get() + 1), n - 1, OfPair<cuda::std::greater<T>>{});
}

// A sorted table and n needles, drawn from twice as many values as the table has items.
template <class T> struct Lookup {
    Lookup(int n, const Shape& shape)
        : size(shape.number("table")),
          table(make<T>(size, {Pattern::grid, 1, 2 * u64(size), Order::rising})),
          needles(make<T>(n, {Pattern::grid, 0, 2 * u64(size), distribution(shape.word("needles")).order})) {}

    int size;
    Buffer<T> table, needles;
};

template <class T, bool is_upper> Measurement bounds(int n, const Shape& shape) {
    Lookup<T> lookup(n, shape);
    const T *table = lookup.table.get(), *needles = lookup.needles.get();
    Buffer<u64> out(n);
    cuda::std::less<T> less;
    double with_cub = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        if constexpr (is_upper) {
            return cub::DeviceFind::UpperBound(scratch, bytes, table, lookup.size, needles, n, out.get(), less);
        } else {
            return cub::DeviceFind::LowerBound(scratch, bytes, table, lookup.size, needles, n, out.get(), less);
        }
    });
    Measurement first{with_cub, digest(out.get(), n)};
    double with_thrust = measure_thrust(Clock::device, [&](auto policy) {
        if constexpr (is_upper) {
            thrust::upper_bound(policy, table, table + lookup.size, needles, needles + n, out.get());
        } else {
            thrust::lower_bound(policy, table, table + lookup.size, needles, needles + n, out.get());
        }
    });
    return faster(first, {with_thrust, digest(out.get(), n)});
}

template <class T> Measurement lower_bounds(int n, const Shape& shape) { return bounds<T, false>(n, shape); }

template <class T> Measurement upper_bounds(int n, const Shape& shape) { return bounds<T, true>(n, shape); }

template <class T> Measurement contains_each(int n, const Shape& shape) {
    Lookup<T> lookup(n, shape);
    const T *table = lookup.table.get(), *needles = lookup.needles.get();
    Buffer<bool> out(n);
    double time = measure_thrust(Clock::device, [&](auto policy) {
        thrust::binary_search(policy, table, table + lookup.size, needles, needles + n, out.get());
    });
    return {time, digest(out.get(), n)};
}

}  // namespace
