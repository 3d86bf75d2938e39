// Programs of many small calls. None checks an index, and a graph is built before the clock starts.
#include <thrust/copy.h>
#include <thrust/for_each.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>

#include <cub/block/block_reduce.cuh>

#include "data.cuh"
#include "launches.cuh"

namespace {

constexpr int calls = 100, rounds = 1000, threads = 256;
constexpr int plate_width = 256, grid_width = 400, iterations = 200;
constexpr u32 chain_keys = 10000;

int blocks(int n) { return (n + threads - 1) / threads; }

using Form = Measurement (*)(int n);

template <Form first, Form second, Form third> Measurement fastest(int n) {
    return faster(first(n), faster(second(n), third(n)));
}

// Times a body that goes back and forth between two buffers: as plain launches, or as a graph that is replayed.
template <class T, bool is_graph, class Call> Measurement ping_pong(int n, Call call) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> first(n), second(n);
    Stream stream = new_stream();
    auto body = [&] {
        for (int made = 0; made < calls; made += 2) {
            call(stream.get(), first.get(), second.get());
            call(stream.get(), second.get(), first.get());
        }
    };
    Graph graph = is_graph ? capture(stream.get(), body) : nullptr;
    auto work = [&] {
        if (!is_graph) body();
        for (int round = 0; is_graph && round < rounds; round++) check(cudaGraphLaunch(graph.get(), stream.get()));
        check(cudaStreamSynchronize(stream.get()));
    };
    double time = measure(Clock::blocking, work, [&] { copy_on_device(first.get(), in.get(), n); });
    return {time, checksum(first.get(), n)};
}

template <Overlap overlap> __global__ void stencil_kernel(const f32* from, f32* to, int rows) {
    int row = blockIdx.x, column = threadIdx.x, at = row * plate_width + column;
    bool is_edge = row == 0 || column == 0 || row + 1 == rows || column + 1 == plate_width;
    wait_for_previous<overlap>();
    to[at] = is_edge ? from[at]
                     : 0.2f * (from[at] + from[at - plate_width] + from[at + plate_width] + from[at - 1] + from[at + 1]);
}

template <Overlap overlap, bool is_graph = true> Measurement stencil(int n) {
    return ping_pong<f32, is_graph>(n, [=](cudaStream_t stream, const f32* from, f32* to) {
        launch<overlap>(stencil_kernel<overlap>, n / plate_width, plate_width, stream, from, to, n / plate_width);
    });
}

// The indices never change, so they can be read while the kernel before still runs.
template <Overlap overlap>
__global__ void gather_kernel(const u32* from, const u32* __restrict__ indices, u32* to, int n) {
    int at = blockIdx.x * threads + threadIdx.x;
    if (at >= n) return;
    u32 index = indices[at];
    wait_for_previous<overlap>();
    to[at] = from[index];
}

template <Overlap overlap, bool is_graph = true> Measurement gather(int n) {
    auto indices = generate<u32>(n, [=] __device__(u64 i) { return permuted(i, n); });
    return ping_pong<u32, is_graph>(n, [&](cudaStream_t stream, const u32* from, u32* to) {
        launch<overlap>(gather_kernel<overlap>, blocks(n), threads, stream, from, indices.get(), to, n);
    });
}

template <Overlap overlap> __global__ void map_kernel(const u32* from, u32* to, int n) {
    int at = blockIdx.x * threads + threadIdx.x;
    wait_for_previous<overlap>();
    if (at < n) to[at] = from[at] * 3 + 1;
}

template <Overlap overlap, bool is_graph = true> Measurement map(int n) {
    return ping_pong<u32, is_graph>(n, [=](cudaStream_t stream, const u32* from, u32* to) {
        launch<overlap>(map_kernel<overlap>, blocks(n), threads, stream, from, to, n);
    });
}

// What the kernels of conjugate gradients work on.
struct System {
    const u32 *offsets, *columns;
    const f64* values;
    f64 *x, *r, *p, *q;
    int n;

    // Sets an item of q = A p, and gives its term of p . q.
    __device__ f64 multiply(int row) const {
        f64 sum = 0;
        for (u32 entry = offsets[row]; entry < offsets[row + 1]; entry++) {
            sum += __ldg(values + entry) * __ldg(p + __ldg(columns + entry));
        }
        return (q[row] = sum) * p[row];
    }

    // Updates an item of the residual, and gives its square.
    __device__ f64 descend(int row, f64 alpha) const {
        f64 next = r[row] -= alpha * q[row];
        return next * next;
    }

    __device__ void turn(int row, f64 alpha, f64 beta) const {
        x[row] += alpha * p[row];
        p[row] = r[row] + beta * p[row];
    }
};

// Times `solve(system)` for the Laplacian of a grid, from x = 0 and r = p = b.
template <class Solve> Measurement poisson(int n, Solve solve) {
    std::vector<u32> offsets{0}, columns;
    std::vector<f64> values;
    for (int cell = 0; cell < n; cell++) {
        int west = cell % grid_width > 0 ? cell - 1 : -1, east = cell % grid_width + 1 < grid_width ? cell + 1 : -1;
        for (int column : {cell - grid_width, west, cell, east, cell + grid_width}) {
            if (column < 0 || column >= n) continue;
            columns.push_back(column);
            values.push_back(column == cell ? 4 : -1);
        }
        offsets.push_back(columns.size());
    }
    Buffer<u32> on_offsets(offsets), on_columns(columns);
    Buffer<f64> on_values(values), x(n), r(n), p(n), q(n);
    auto b = uniform_items<f64>(0, n);
    System system{on_offsets.get(), on_columns.get(), on_values.get(), x.get(), r.get(), p.get(), q.get(), n};
    double time = solve(system, [&] {
        check(cudaMemsetAsync(x.get(), 0, n * sizeof(f64)));
        copy_on_device(r.get(), b.get(), n);
        copy_on_device(p.get(), b.get(), n);
    });
    return {time, thrust::reduce(thrust::device, x.get(), x.get() + n)};
}

struct Multiply {
    System system;
    __device__ f64 operator()(int row) const { return system.multiply(row); }
};

struct Descend {
    System system;
    f64 alpha;
    __device__ f64 operator()(int row) const { return system.descend(row, alpha); }
};

struct Turn {
    System system;
    f64 alpha, beta;
    __device__ void operator()(int row) const { system.turn(row, alpha, beta); }
};

// Each update is fused into its reduction, whose value comes to the host.
Measurement thrust_conjugate_gradient(int n) {
    return poisson(n, [=](System system, const Step& start) {
        thrust::counting_iterator<int> first(0), last(n);
        return measure_thrust(Clock::wall, [&](auto policy) {
            start();
            f64 rr = thrust::inner_product(policy, system.r, system.r + n, system.r, 0.0);
            for (int iteration = 0; iteration < iterations; iteration++) {
                f64 alpha = rr / thrust::transform_reduce(policy, first, last, Multiply{system}, 0.0, cuda::std::plus<>{});
                f64 next = thrust::transform_reduce(policy, first, last, Descend{system, alpha}, 0.0, cuda::std::plus<>{});
                thrust::for_each(policy, first, last, Turn{system, alpha, next / rr});
                rr = next;
            }
        });
    });
}

__device__ void add_block(f64 term, f64* total) {
    __shared__ cub::BlockReduce<f64, threads>::TempStorage shared;
    f64 sum = cub::BlockReduce<f64, threads>(shared).Sum(term);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

// Iterations take two sets of sums in turn. Each kernel clears one that a later kernel adds to.
struct Sums {
    f64 rr[2], pq[2];
};

__global__ void norm_kernel(System system, Sums* sums) {
    int row = blockIdx.x * threads + threadIdx.x;
    add_block(row < system.n ? system.r[row] * system.r[row] : 0, &sums->rr[0]);
}

template <Overlap overlap> __global__ void multiply_kernel(System system, Sums* sums, int own) {
    int row = blockIdx.x * threads + threadIdx.x;
    wait_for_previous<overlap>();
    if (row == 0) sums->rr[1 - own] = 0;
    add_block(row < system.n ? system.multiply(row) : 0, &sums->pq[own]);
}

template <Overlap overlap> __global__ void descend_kernel(System system, Sums* sums, int own) {
    int row = blockIdx.x * threads + threadIdx.x;
    wait_for_previous<overlap>();
    if (row == 0) sums->pq[1 - own] = 0;
    add_block(row < system.n ? system.descend(row, sums->rr[own] / sums->pq[own]) : 0, &sums->rr[1 - own]);
}

template <Overlap overlap> __global__ void turn_kernel(System system, const Sums* sums, int own) {
    int row = blockIdx.x * threads + threadIdx.x;
    wait_for_previous<overlap>();
    if (row < system.n) system.turn(row, sums->rr[own] / sums->pq[own], sums->rr[1 - own] / sums->rr[own]);
}

// The sums are atomic, so their last bits differ between runs. The graph holds 20 iterations.
template <Overlap overlap> Measurement solver(int n) {
    return poisson(n, [=](System system, const Step& start) {
        constexpr int in_graph = 20;
        Buffer<Sums> sums(1);
        Stream stream = new_stream();
        Graph graph = capture(stream.get(), [&] {
            for (int iteration = 0; iteration < in_graph; iteration++) {
                auto step = [&](auto kernel) {
                    launch<overlap>(kernel, blocks(n), threads, stream.get(), system, sums.get(), iteration % 2);
                };
                step(multiply_kernel<overlap>);
                step(descend_kernel<overlap>);
                step(turn_kernel<overlap>);
            }
        });
        return measure(Clock::blocking, [&] {
            start();
            check(cudaMemsetAsync(sums.get(), 0, sizeof(Sums)));
            norm_kernel<<<blocks(n), threads>>>(system, sums.get());
            for (int done = 0; done < iterations; done += in_graph) check(cudaGraphLaunch(graph.get(), stream.get()));
            check(cudaStreamSynchronize(stream.get()));
        });
    });
}

// `faster` would want the forms to have the same bits, so only the fastest one's result is checked.
Measurement overlapped_solver(int n) {
    return std::min({solver<at_exit>(n), solver<after_wait>(n), solver<at_once>(n)},
                    [](auto& first, auto& second) { return first.microseconds < second.microseconds; });
}

struct ValueBelow {
    u32 bound;
    __host__ __device__ bool operator()(cuda::std::tuple<u32, u32> row) const { return cuda::std::get<1>(row) < bound; }
};

Measurement thrust_chain(int n) {
    auto keys = generate<u32>(n, [] __device__(u64 i) { return uniform<u32>(0, i) % chain_keys; });
    auto values = uniform_items<u32>(1, n);
    Buffer<u32> kept_keys(n), kept_values(n), distinct(n), totals(n);
    auto rows = thrust::make_zip_iterator(keys.get(), values.get());
    auto kept = thrust::make_zip_iterator(kept_keys.get(), kept_values.get());
    u32 sum = 0;
    int runs = 0;
    double time = measure_thrust(Clock::blocking, [&](auto policy) {
        u32* end = kept_keys.get() + (thrust::copy_if(policy, rows, rows + n, kept, ValueBelow{threshold(50)}) - kept);
        thrust::sort_by_key(policy, kept_keys.get(), end, kept_values.get());
        auto ends = thrust::reduce_by_key(policy, kept_keys.get(), end, kept_values.get(), distinct.get(), totals.get());
        runs = ends.first - distinct.get();
        sum = thrust::reduce(policy, totals.get(), ends.second);
    });
    return {time, checksum(distinct.get(), totals.get(), runs) ^ sum};
}

const Cases cases{
    {"cuda/launches-stencil", stencil<none, false>},
    {"cuda/launches-gather", gather<none, false>},
    {"cuda/launches-map", map<none, false>},
    {"cuda/graph-stencil", stencil<none>},
    {"cuda/overlapped-stencil", fastest<stencil<at_exit>, stencil<after_wait>, stencil<at_once>>},
    {"cuda/graph-gather", gather<none>},
    {"cuda/overlapped-gather", fastest<gather<at_exit>, gather<after_wait>, gather<at_once>>},
    {"cuda/graph-map", map<none>},
    {"cuda/overlapped-map", fastest<map<at_exit>, map<after_wait>, map<at_once>>},
    {"thrust/conjugate-gradient", thrust_conjugate_gradient},
    {"cuda/graph-conjugate-gradient", solver<none>},
    {"cuda/overlapped-conjugate-gradient", overlapped_solver},
    {"thrust/chain", thrust_chain},
};

}  // namespace
