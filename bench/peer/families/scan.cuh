// Scans, and their inverse.
#include <cub/device/device_adjacent_difference.cuh>
#include <cub/device/device_scan.cuh>

#include "../inputs.cuh"

namespace {

template <class Op, class T> Measurement inclusive(int n, const Shape&) {
    Buffer<T> in = operands<Op, T>(n), out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveScan(scratch, bytes, in.get(), out.get(), combine<Op, T>, n);
    });
    return {time, digest(out.get(), n)};
}

template <class Op, class T> Measurement exclusive(int n, const Shape&) {
    Buffer<T> in = operands<Op, T>(n), out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::ExclusiveScan(scratch, bytes, in.get(), out.get(), combine<Op, T>, initial<Op, T>, n);
    });
    return {time, digest(out.get(), n)};
}

template <class T, class Wide> Measurement sum_as(int n, const Shape&) {
    auto in = operands<Sum, T>(n);
    Buffer<Wide> out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::InclusiveScanInit(scratch, bytes, in.get(), out.get(), combine<Sum, Wide>, Wide(0), n);
    });
    return {time, digest(out.get(), n)};
}

template <class T> Measurement difference(int n, const Shape&) {
    Buffer<T> in = random_items<T>(n), out(n);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceAdjacentDifference::SubtractLeftCopy(scratch, bytes, in.get(), out.get(), n,
                                                               cuda::std::minus<T>{});
    });
    return {time, digest(out.get(), n)};
}

}  // namespace
