// A scan of each segment. Even segments take the faster of that and a scan by keys that are computed, not loaded.
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cuda/iterator>

#include "../inputs.cuh"

namespace {

struct SegmentOf {
    u32 length;
    __host__ __device__ u32 operator()(u32 index) const { return index / length; }
};

template <class Op, class T, bool is_exclusive> Measurement scan_segments(int n, const Shape& shape) {
    auto segments = make_segments(n, shape);
    n = segments.items;
    Buffer<T> in = operands<Op, T>(n), out(n);
    auto run = [&](const CubCall& call) {
        double time = measure_cub(segments.clock, call);
        return Measurement{time, digest(out.get(), n)};
    };
    auto by_offsets = run([&](void* scratch, size_t& bytes) {
        const int* offsets = segments.offsets.get();
        if constexpr (is_exclusive) {
            return cub::DeviceSegmentedScan::ExclusiveSegmentedScan(scratch, bytes, in.get(), out.get(), offsets,
                                                                    offsets + 1, segments.count, combine<Op, T>,
                                                                    initial<Op, T>);
        } else {
            return cub::DeviceSegmentedScan::InclusiveSegmentedScan(scratch, bytes, in.get(), out.get(), offsets,
                                                                    offsets + 1, segments.count, combine<Op, T>);
        }
    });
    if (!segments.is_even) return by_offsets;
    auto keys = cuda::make_transform_iterator(cuda::counting_iterator<u32>(0), SegmentOf{u32(segments.length)});
    return faster(by_offsets, run([&](void* scratch, size_t& bytes) {
        if constexpr (is_exclusive) {
            return cub::DeviceScan::ExclusiveScanByKey(scratch, bytes, keys, in.get(), out.get(), combine<Op, T>,
                                                       initial<Op, T>, n);
        } else {
            return cub::DeviceScan::InclusiveScanByKey(scratch, bytes, keys, in.get(), out.get(), combine<Op, T>, n);
        }
    }));
}

template <class Op, class T> Measurement inclusive(int n, const Shape& shape) {
    return scan_segments<Op, T, false>(n, shape);
}

template <class Op, class T> Measurement exclusive(int n, const Shape& shape) {
    return scan_segments<Op, T, true>(n, shape);
}

}  // namespace
