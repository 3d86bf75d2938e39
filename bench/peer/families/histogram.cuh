// Histograms, with 32-bit counters.
#include <cub/device/device_histogram.cuh>

#include "../inputs.cuh"

namespace {

// The samples are whole numbers below this: four for each bin, if the type has so many.
template <class T> int span(const Shape& shape) {
    return std::min(4 * shape.number("bins"), sizeof(T) == 1 ? 256 : sizeof(T) == 2 ? 32768 : 1 << 30);
}

template <class T> Buffer<T> samples(int n, const Shape& shape) {
    if (shape.is("samples", "equal")) return make<T>(n, {Pattern::constant, 0, 7});
    return make<T>(n, {shape.is("samples", "skewed") ? Pattern::skewed_below : Pattern::below, 0, u64(span<T>(shape))});
}

template <class T> Measurement even(int n, const Shape& shape) {
    using Level = std::conditional_t<sizeof(T) < 4, int, T>;
    int end = span<T>(shape), bins = std::min(shape.number("bins"), end);
    auto in = samples<T>(n, shape);
    Buffer<u32> counts(bins);
    double time = measure_cub(Clock::device, [&](void* scratch, size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, in.get(), counts.get(), bins + 1, Level(0),
                                                   Level(end), n);
    });
    return {time, digest(counts.get(), bins)};
}

// The bins grow wider from the first to the last. The edges start on the host, as devvec's do.
template <class T> Measurement edges(int n, const Shape& shape) {
    u64 last = span<T>(shape) - 1, bins = std::min<u64>(shape.number("bins"), last);
    std::vector<T> levels;
    for (u64 i = 0; i <= bins; i++) levels.push_back(T(i + (last - bins) * i * i / (bins * bins)));
    Buffer<T> in = samples<T>(n, shape), on_device(levels);
    Buffer<u32> counts(bins);
    Step count = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceHistogram::HistogramRange(scratch, bytes, in.get(), counts.get(), bins + 1, on_device.get(),
                                                    n);
    });
    double time = measure(Clock::wall, [&] {
        check(cudaMemcpyAsync(on_device.get(), levels.data(), levels.size() * sizeof(T), cudaMemcpyHostToDevice));
        count();
    });
    return {time, digest(counts.get(), bins)};
}

}  // namespace
