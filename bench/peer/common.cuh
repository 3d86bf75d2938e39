// What every case is made of: its registration, device buffers and the clocks.
#pragma once

#include <cuda_runtime.h>
#include <thrust/execution_policy.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>

using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;

inline void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// A u64 must match exactly; an f64 depends on how additions were grouped.
using CheckValue = std::variant<u64, f64>;

struct Measurement {
    double microseconds;
    CheckValue value;
};

// Counts are 32 bits wide, which selects CUB's and Thrust's fastest kernels.
using Case = std::function<Measurement(int n)>;

// A static object of this type makes its cases known to `main`.
struct Cases {
    Cases(std::initializer_list<std::pair<const std::string, Case>> cases) { all().insert(cases); }

    static std::map<std::string, Case>& all() {
        static std::map<std::string, Case> cases;
        return cases;
    }
};

// A destructor cannot throw. `main` finds a failed release through cudaGetLastError.
template <auto release> struct Releaser {
    template <class Handle> void operator()(Handle handle) const { release(handle); }
};

// Device memory, poisoned so that an output which was never written fails its check.
template <class T> class Buffer {
public:
    explicit Buffer(size_t count) {
        T* items = nullptr;
        check(cudaMalloc(&items, count * sizeof(T)));
        items_.reset(items);
        if (count > 0) check(cudaMemset(items, 0xA5, count * sizeof(T)));
    }

    T* get() const { return items_.get(); }

    T read(size_t index = 0) const {
        T item;
        check(cudaMemcpy(&item, get() + index, sizeof(T), cudaMemcpyDeviceToHost));
        return item;
    }

private:
    std::unique_ptr<T, Releaser<cudaFree>> items_;
};

template <class T> void copy_on_device(T* to, const T* from, size_t count) {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToDevice));
}

// Keeps Thrust's temporary blocks between repetitions, so that only the warm-up allocates.
class ScratchPool {
public:
    using value_type = char;

    char* allocate(std::ptrdiff_t bytes) {
        if (auto block = idle_.extract(bytes)) return block.mapped();
        return blocks_.emplace(bytes, Buffer<char>(bytes))->second.get();
    }

    void deallocate(char* block, size_t bytes) { idle_.emplace(bytes, block); }

private:
    std::multimap<size_t, Buffer<char>> blocks_;
    std::multimap<size_t, char*> idle_;
};

enum class Clock {
    device,  // Between two CUDA events.
    wall,    // From an idle device until the call has returned and its work is done.
};

using Step = std::function<void()>;

// The median microseconds of `work`. `prepare` runs before each repetition and is not timed.
double measure(Clock clock, const Step& work, const Step& prepare = {});

// As `measure`, for a call that ends with the device idle: waiting once more would charge it twice.
double measure_blocking(const Step& work, const Step& prepare = {});

// Times `call(scratch, bytes)` with its scratch allocated beforehand.
template <class Call> double measure_cub(Clock clock, Call call, const Step& prepare = {}) {
    size_t bytes = 0;
    check(call(nullptr, bytes));
    Buffer<char> scratch(bytes + 1);  // A null pointer would ask for the size again.
    return measure(clock, [&] { check(call(scratch.get(), bytes)); }, prepare);
}

// As `measure_cub` on the wall clock, for a call whose result is then read into `value` on the host.
template <class T, class Call> double measure_cub_to_host(const Buffer<T>& result, T& value, Call call) {
    size_t bytes = 0;
    check(call(nullptr, bytes));
    Buffer<char> scratch(bytes + 1);
    return measure_blocking([&] {
        check(call(scratch.get(), bytes));
        value = result.read();
    });
}

// Times `call(policy)` on the device clock, with pooled scratch and no wait that Thrust can do without.
template <class Call> double measure_thrust(Call call) {
    ScratchPool pool;
    return measure(Clock::device, [&] { call(thrust::cuda::par_nosync(pool)); });
}
