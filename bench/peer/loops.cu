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

namespace {

constexpr int calls = 100, rounds = 1000, threads = 256;
constexpr int plate_width = 256, grid_width = 400, iterations = 200;
constexpr u32 chain_keys = 10000;

int blocks(int n) { return (n + threads - 1) / threads; }

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Graph = std::unique_ptr<CUgraphExec_st, Releaser<cudaGraphExecDestroy>>;

// A stream that is ordered with the default one, on which the buffers are made and read.
Stream new_stream() {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    return Stream(stream);
}

Graph capture(cudaStream_t stream, const Step& work) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    check(cudaGraphDestroy(graph));
    return Graph(executable);
}

// Times a body that goes back and forth between two buffers: as plain launches, or as a graph that is replayed.
template <class T, bool is_graph, class Launch> Measurement ping_pong(int n, Launch launch) {
    auto in = uniform_items<T>(0, n);
    Buffer<T> first(n), second(n);
    Stream stream = new_stream();
    auto body = [&] {
        for (int call = 0; call < calls; call += 2) {
            launch(stream.get(), first.get(), second.get());
            launch(stream.get(), second.get(), first.get());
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

__global__ void stencil_kernel(const f32* __restrict__ from, f32* __restrict__ to, int rows) {
    int row = blockIdx.x, column = threadIdx.x, at = row * plate_width + column;
    bool is_edge = row == 0 || column == 0 || row + 1 == rows || column + 1 == plate_width;
    to[at] = is_edge ? from[at]
                     : 0.2f * (from[at] + from[at - plate_width] + from[at + plate_width] + from[at - 1] + from[at + 1]);
}

template <bool is_graph> Measurement stencil(int n) {
    return ping_pong<f32, is_graph>(n, [=](cudaStream_t stream, const f32* from, f32* to) {
        stencil_kernel<<<n / plate_width, plate_width, 0, stream>>>(from, to, n / plate_width);
    });
}

__global__ void gather_kernel(const u32* __restrict__ from, const u32* __restrict__ indices, u32* __restrict__ to, int n) {
    int at = blockIdx.x * threads + threadIdx.x;
    if (at < n) to[at] = from[indices[at]];
}

template <bool is_graph> Measurement gather(int n) {
    auto indices = generate<u32>(n, [=] __device__(u64 i) { return permuted(i, n); });
    return ping_pong<u32, is_graph>(n, [&](cudaStream_t stream, const u32* from, u32* to) {
        gather_kernel<<<blocks(n), threads, 0, stream>>>(from, indices.get(), to, n);
    });
}

__global__ void map_kernel(const u32* __restrict__ from, u32* __restrict__ to, int n) {
    int at = blockIdx.x * threads + threadIdx.x;
    if (at < n) to[at] = from[at] * 3 + 1;
}

template <bool is_graph> Measurement map(int n) {
    return ping_pong<u32, is_graph>(n, [=](cudaStream_t stream, const u32* from, u32* to) {
        map_kernel<<<blocks(n), threads, 0, stream>>>(from, to, n);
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

__global__ void multiply_kernel(System system, Sums* sums, int own) {
    int row = blockIdx.x * threads + threadIdx.x;
    if (row == 0) sums->rr[1 - own] = 0;
    add_block(row < system.n ? system.multiply(row) : 0, &sums->pq[own]);
}

__global__ void descend_kernel(System system, Sums* sums, int own) {
    int row = blockIdx.x * threads + threadIdx.x;
    if (row == 0) sums->pq[1 - own] = 0;
    add_block(row < system.n ? system.descend(row, sums->rr[own] / sums->pq[own]) : 0, &sums->rr[1 - own]);
}

__global__ void turn_kernel(System system, const Sums* sums, int own) {
    int row = blockIdx.x * threads + threadIdx.x;
    if (row < system.n) system.turn(row, sums->rr[own] / sums->pq[own], sums->rr[1 - own] / sums->rr[own]);
}

// The sums are atomic, so their last bits differ between runs. The graph holds 20 iterations.
Measurement graph_conjugate_gradient(int n) {
    return poisson(n, [=](System system, const Step& start) {
        constexpr int in_graph = 20;
        Buffer<Sums> sums(1);
        Stream stream = new_stream();
        Graph graph = capture(stream.get(), [&] {
            for (int iteration = 0; iteration < in_graph; iteration++) {
                multiply_kernel<<<blocks(n), threads, 0, stream.get()>>>(system, sums.get(), iteration % 2);
                descend_kernel<<<blocks(n), threads, 0, stream.get()>>>(system, sums.get(), iteration % 2);
                turn_kernel<<<blocks(n), threads, 0, stream.get()>>>(system, sums.get(), iteration % 2);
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
    {"cuda/launches-stencil", stencil<false>},
    {"cuda/launches-gather", gather<false>},
    {"cuda/launches-map", map<false>},
    {"cuda/graph-stencil", stencil<true>},
    {"cuda/graph-gather", gather<true>},
    {"cuda/graph-map", map<true>},
    {"thrust/conjugate-gradient", thrust_conjugate_gradient},
    {"cuda/graph-conjugate-gradient", graph_conjugate_gradient},
    {"thrust/chain", thrust_chain},
};

}  // namespace
