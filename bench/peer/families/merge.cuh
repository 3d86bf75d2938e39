// Merges, and the set operations, which only Thrust has.
#include <thrust/set_operations.h>

#include <cub/device/device_merge.cuh>

#include "../inputs.cuh"

namespace {

// Two sorted inputs of n keys in all, and room for as many.
template <class K> struct Sides {
    Sides(int n, const Shape& shape)
        : left_count(u64(n) * shape.number("left") / 100),
          right_count(n - left_count),
          left(sorted(left_count, 0, n, shape.number("copies"))),
          right(sorted(right_count, 1, n, shape.number("copies"))),
          out(n) {}

    static Buffer<K> sorted(int count, u64 stream, int n, int copies) {
        if (copies == 0) return make<K>(count, {Pattern::uniform, stream, 0, Order::rising});
        return make<K>(count, {Pattern::grid, stream, u64(n / copies + 1), Order::rising});
    }

    int left_count, right_count;
    Buffer<K> left, right, out;
};

template <class K> Measurement keys(int n, const Shape& shape) {
    Sides<K> keys(n, shape);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceMerge::MergeKeys(scratch, bytes, keys.left.get(), keys.left_count, keys.right.get(),
                                           keys.right_count, keys.out.get());
    });
    return {time, digest(keys.out.get(), n)};
}

template <class K, class V> Measurement pairs(int n, const Shape& shape) {
    Sides<K> keys(n, shape);
    Buffer<V> left = random_items<V>(keys.left_count, 2), right = random_items<V>(keys.right_count, 3), out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceMerge::MergePairs(scratch, bytes, keys.left.get(), left.get(), keys.left_count,
                                            keys.right.get(), right.get(), keys.right_count, keys.out.get(), out.get());
    });
    return {time, digest(keys.out.get(), out.get(), n)};
}

struct Union {
    template <class... A> static auto keys(A... arguments) { return thrust::set_union(arguments...); }
    template <class... A> static auto pairs(A... arguments) { return thrust::set_union_by_key(arguments...); }
};

struct Intersection {
    template <class... A> static auto keys(A... arguments) { return thrust::set_intersection(arguments...); }

    // Only the left side has values.
    template <class Policy, class K, class V>
    static auto pairs(Policy policy, K* a, K* a_end, K* b, K* b_end, V* values, V*, K* out_keys, V* out_values) {
        return thrust::set_intersection_by_key(policy, a, a_end, b, b_end, values, out_keys, out_values);
    }
};

struct Difference {
    template <class... A> static auto keys(A... arguments) { return thrust::set_difference(arguments...); }
    template <class... A> static auto pairs(A... arguments) { return thrust::set_difference_by_key(arguments...); }
};

struct SymmetricDifference {
    template <class... A> static auto keys(A... arguments) { return thrust::set_symmetric_difference(arguments...); }

    template <class... A> static auto pairs(A... arguments) {
        return thrust::set_symmetric_difference_by_key(arguments...);
    }
};

template <class Set, class K> Measurement set(int n, const Shape& shape) {
    Sides<K> keys(n, shape);
    K *a = keys.left.get(), *b = keys.right.get(), *out = keys.out.get(), *end = out;
    double time = measure_thrust(Clock::blocking, [&](auto policy) {
        end = Set::keys(policy, a, a + keys.left_count, b, b + keys.right_count, out);
    });
    return {time, digest(out, end - out)};
}

template <class Set, class K, class V> Measurement set_pairs(int n, const Shape& shape) {
    Sides<K> keys(n, shape);
    Buffer<V> left = random_items<V>(keys.left_count, 2), right = random_items<V>(keys.right_count, 3), values(n);
    K *a = keys.left.get(), *b = keys.right.get(), *out = keys.out.get(), *end = out;
    double time = measure_thrust(Clock::blocking, [&](auto policy) {
        K *a_end = a + keys.left_count, *b_end = b + keys.right_count;
        end = Set::pairs(policy, a, a_end, b, b_end, left.get(), right.get(), out, values.get()).first;
    });
    return {time, digest(out, values.get(), end - out)};
}

}  // namespace
