// Work on runs of equal keys.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_transform.cuh>
#include <cuda/iterator>

#include "../inputs.cuh"

namespace {

template <class Op, class K, class V> Measurement reduce(int n, const Shape& shape) {
    Buffer<K> keys = run_keys<K>(n, shape), firsts(n);
    Buffer<V> values = operands<Op, V>(n), totals(n);
    int* runs = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.get(), firsts.get(), values.get(), totals.get(),
                                              runs, combine<Op, V>, n);
    });
    return {time, digest(firsts.get(), totals.get(), *runs)};
}

template <class Op, class K, class V> Measurement inclusive(int n, const Shape& shape) {
    auto keys = run_keys<K>(n, shape);
    Buffer<V> values = operands<Op, V>(n), out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveScanByKey(scratch, bytes, keys.get(), values.get(), out.get(), combine<Op, V>,
                                                   n);
    });
    return {time, digest(out.get(), n)};
}

template <class Op, class K, class V> Measurement exclusive(int n, const Shape& shape) {
    auto keys = run_keys<K>(n, shape);
    Buffer<V> values = operands<Op, V>(n), out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::ExclusiveScanByKey(scratch, bytes, keys.get(), values.get(), out.get(), combine<Op, V>,
                                                   initial<Op, V>, n);
    });
    return {time, digest(out.get(), n)};
}

struct Widen {
    __host__ __device__ u64 operator()(u32 length) const { return length; }
};

// The lengths are 32 bits wide until they are stored.
template <class K> Measurement run_lengths(int n, const Shape& shape) {
    Buffer<K> keys = run_keys<K>(n, shape), firsts(n);
    Buffer<u64> lengths(n);
    int* runs = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        auto widened = cuda::make_transform_output_iterator(lengths.get(), Widen{});
        return cub::DeviceRunLengthEncode::Encode(scratch, bytes, keys.get(), firsts.get(), widened, runs, n);
    });
    return {time, digest(firsts.get(), lengths.get(), *runs)};
}

// The peer is not charged for the first flag.
template <class K> Measurement run_starts(int n, const Shape& shape) {
    auto keys = run_keys<K>(n, shape);
    Buffer<bool> buffer(n + 256);
    bool* out = buffer.get() + 256;
    buffer.write(255, true);
    auto differ = cuda::proclaim_copyable_arguments(cuda::std::not_equal_to<K>{});
    double time = measure(Clock::device, [&] {
        check(cub::DeviceTransform::Transform(cuda::std::make_tuple(keys.get(), keys.get() + 1), out, n - 1, differ));
    });
    return {time, digest(out - 1, n)};
}

// devvec works in place. CUB cannot, and is not charged for copying back.
template <class K, class V> Measurement dedup(int n, const Shape& shape) {
    Buffer<K> keys = run_keys<K>(n, shape), firsts(n);
    Buffer<V> values = random_items<V>(n), kept(n);
    int* runs = mapped<int>();
    double time = measure_cub(Clock::wall, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::UniqueByKey(scratch, bytes, keys.get(), values.get(), firsts.get(), kept.get(), runs,
                                              n);
    });
    return {time, digest(firsts.get(), kept.get(), *runs)};
}

}  // namespace
