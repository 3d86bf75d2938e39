// What every case is made of: its registration, device buffers and the clocks.
#pragma once

#include <cuda_runtime.h>
#include <thrust/execution_policy.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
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

// The settings that follow `case n` in a request, such as `run=16`.
struct Shape {
    std::map<std::string, std::string> settings;

    const std::string& word(const char* name) const;
    int number(const char* name) const { return std::stoi(word(name)); }
    bool is(const char* name, const char* value) const { return word(name) == value; }
};

// Counts are 32 bits wide, which selects CUB's and Thrust's fastest kernels.
struct Case {
    Case(Measurement (*run)(int n, const Shape& shape)) : run(run) {}
    Case(Measurement (*run)(int n)) : run([=](int n, const Shape&) { return run(n); }) {}

    std::function<Measurement(int, const Shape&)> run;
};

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

// Pooled device memory, poisoned so that an output which was never written fails its check.
void* allocate(size_t bytes);
void release(void* memory);

template <class T> class Buffer {
public:
    explicit Buffer(size_t count) : items_(static_cast<T*>(::allocate(count * sizeof(T)))) {}

    explicit Buffer(const std::vector<T>& items) : Buffer(items.size()) {
        check(cudaMemcpy(get(), items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
    }

    T* get() const { return items_.get(); }

    T read(size_t index = 0) const {
        T item;
        check(cudaMemcpy(&item, get() + index, sizeof(T), cudaMemcpyDeviceToHost));
        return item;
    }

    void write(size_t index, T item) { check(cudaMemcpy(get() + index, &item, sizeof(T), cudaMemcpyHostToDevice)); }

private:
    std::unique_ptr<T, Releaser<release>> items_;
};

// A page of pinned memory that kernels can write: the fastest way to bring a count or a value to the host.
void* mapped_page();

template <class T> T* mapped(int slot = 0) { return reinterpret_cast<T*>(static_cast<char*>(mapped_page()) + 64 * slot); }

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
    device,    // Between two CUDA events.
    wall,      // From an idle device until the call has returned and its work is done.
    blocking,  // For a call that ends with the device idle: waiting once more would charge it twice.
};

using Step = std::function<void()>;

// The median microseconds of `work`. `prepare` runs before each repetition and is not timed.
double measure(Clock clock, const Step& work, const Step& prepare = {});

// A call of CUB's, which given a null scratch only says how many bytes it needs.
using CubCall = std::function<cudaError_t(void* scratch, size_t& bytes)>;

// The call as a step, with its scratch allocated beforehand.
Step with_scratch(const CubCall& call);

inline double measure_cub(Clock clock, const CubCall& call, const Step& prepare = {}) {
    return measure(clock, with_scratch(call), prepare);
}

// Times `call(policy)`, with pooled scratch and no wait that Thrust can do without.
template <class Call> double measure_thrust(Clock clock, Call call, const Step& prepare = {}) {
    ScratchPool pool;
    return measure(clock, [&] { call(thrust::cuda::par_nosync(pool)); }, prepare);
}

// The faster of two ways to do the same work, which must agree.
Measurement faster(const Measurement& first, const Measurement& second);
