// A total for each segment. Even segments take the faster of the fixed-size form and the one with offsets.
#include <cub/device/device_segmented_reduce.cuh>

#include "../inputs.cuh"

namespace {

template <class Op, class T> Measurement reduce_segments(const Segments& segments) {
    Buffer<T> in = operands<Op, T>(segments.items), out(segments.count);
    auto run = [&](const CubCall& call) {
        double time = measure_cub(segments.clock, call);
        return Measurement{time, digest(out.get(), segments.count)};
    };
    auto by_offsets = run([&](void* scratch, size_t& bytes) {
        const int* offsets = segments.offsets.get();
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in.get(), out.get(), segments.count, offsets,
                                                  offsets + 1, combine<Op, T>, initial<Op, T>);
    });
    if (!segments.is_even) return by_offsets;
    return faster(by_offsets, run([&](void* scratch, size_t& bytes) {
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in.get(), out.get(), segments.count, segments.length,
                                                  combine<Op, T>, initial<Op, T>);
    }));
}

template <class Op, class T> Measurement reduce(int n, const Shape& shape) {
    return reduce_segments<Op, T>(make_segments(n, shape));
}

template <class Op, class T> Measurement rows(int n, const Shape& shape) {
    return reduce_segments<Op, T>(even_segments(n, shape.number("length")));
}

}  // namespace
