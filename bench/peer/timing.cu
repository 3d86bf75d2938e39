// The clocks. src/timing.rs repeats work by the same rule.
#include <algorithm>
#include <chrono>
#include <vector>

#include "common.cuh"

namespace {

using HostClock = std::chrono::steady_clock;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

constexpr size_t min_repetitions = 3;
constexpr size_t max_repetitions = 1000;
constexpr auto budget = std::chrono::milliseconds(10);

Event new_event() {
    cudaEvent_t event;
    check(cudaEventCreate(&event));
    return Event(event);
}

double median(const Step& prepare, const std::function<double()>& sample) {
    auto repeat = [&] {
        if (prepare) prepare();
        check(cudaDeviceSynchronize());
        double microseconds = sample();
        check(cudaGetLastError());
        return microseconds;
    };
    repeat();
    std::vector<double> samples;
    auto deadline = HostClock::now() + budget;
    while (samples.size() < min_repetitions || (samples.size() < max_repetitions && HostClock::now() < deadline)) {
        samples.push_back(repeat());
    }
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

double measure_events(const Step& work, const Step& prepare) {
    Event start = new_event(), stop = new_event();
    return median(prepare, [&] {
        check(cudaEventRecord(start.get()));
        work();
        check(cudaEventRecord(stop.get()));
        check(cudaEventSynchronize(stop.get()));
        float milliseconds;
        check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
        return milliseconds * 1e3;
    });
}

}  // namespace

double measure(Clock clock, const Step& work, const Step& prepare) {
    if (clock == Clock::device) return measure_events(work, prepare);
    return median(prepare, [&] {
        auto start = HostClock::now();
        work();
        if (clock == Clock::wall) check(cudaStreamSynchronize(nullptr));
        return std::chrono::duration<double, std::micro>(HostClock::now() - start).count();
    });
}

Step with_scratch(const CubCall& call) {
    size_t bytes = 0;
    check(call(nullptr, bytes));
    auto scratch = std::make_shared<Buffer<char>>(bytes);
    return [=]() mutable { check(call(scratch->get(), bytes)); };
}

Measurement faster(const Measurement& first, const Measurement& second) {
    if (first.value != second.value) throw std::runtime_error("two forms of the case disagree");
    return first.microseconds <= second.microseconds ? first : second;
}
