// Copies between the host and the device.
#include "data.cuh"

namespace {

using HostItems = std::shared_ptr<u64[]>;

// A download is checked on the host, where reading every item would take longer than the measurement.
constexpr int sample_step = 61;

HostItems pageable(int n) { return HostItems(new u64[n]); }

HostItems pinned(int n) {
    u64* items = nullptr;
    check(cudaMallocHost(&items, n * sizeof(u64)));
    return HostItems(items, Releaser<cudaFreeHost>{});
}

template <HostItems allocate(int)> Measurement upload(int n) {
    HostItems in = allocate(n);
    for (int i = 0; i < n; i++) in[i] = uniform<u64>(0, i);
    Buffer<u64> out(n);
    double time = measure(Clock::wall, [&] {
        check(cudaMemcpyAsync(out.get(), in.get(), n * sizeof(u64), cudaMemcpyHostToDevice));
    });
    return {time, checksum(out.get(), n)};
}

template <HostItems allocate(int)> Measurement download(int n) {
    auto in = uniform_items<u64>(0, n);
    HostItems out = allocate(n);
    double time = measure(Clock::blocking, [&] {
        check(cudaMemcpy(out.get(), in.get(), n * sizeof(u64), cudaMemcpyDeviceToHost));
    });
    u64 sum = 0;
    for (u64 i = 0; i * sample_step < u64(n); i++) sum += mix(i, out[i * sample_step]);
    return {time, sum};
}

const Cases cases{
    {"cuda/upload-pageable", upload<pageable>},
    {"cuda/upload-pinned", upload<pinned>},
    {"cuda/download-pageable", download<pageable>},
    {"cuda/download-pinned", download<pinned>},
};

}  // namespace
