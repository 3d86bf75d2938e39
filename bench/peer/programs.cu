// Whole programs in plain CUDA C++: TPC-H's first query, an iteration of k-means, and breadth-first search.
#include <cub/block/block_scan.cuh>
#include <cub/device/device_scan.cuh>
#include <vector>

#include "data.cuh"

namespace {

// The blocks of a kernel that the GPU runs at once.
template <class Kernel> int resident_blocks(Kernel kernel, int threads, size_t shared) {
    int each, multiprocessors;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared));
    check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    return each * multiprocessors;
}

template <class T> std::vector<T> download(const Buffer<T>& items, size_t count) {
    std::vector<T> copy(count);
    check(cudaMemcpy(copy.data(), items.get(), count * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
}

// TPC-H Q1. The number of groups is an argument, so the sums cannot be in registers. Each thread has its own in shared
// memory, which is more than twice as fast as atomics there. It loads four rows at a time.

using Sum = unsigned long long;
constexpr int sums = 6, q1_threads = 128;

struct LineItems {
    const u32 *date, *price;
    const u8 *flag, *status, *quantity, *discount, *tax;
};

__global__ void pricing_kernel(LineItems in, int n, u32 last_date, int statuses, int groups, Sum* totals) {
    extern __shared__ Sum own[];
    for (int slot = 0; slot < groups * sums; slot++) own[slot * q1_threads + threadIdx.x] = 0;
    auto add = [&](u32 date, u32 price, u8 flag, u8 status, u8 quantity, u8 discount, u8 tax) {
        if (date > last_date) return;
        Sum discounted = Sum(price) * (100 - discount);
        Sum row[sums] = {1, quantity, price, discounted, discounted * (100 + tax), discount};
        Sum* group = own + (flag * statuses + status) * sums * q1_threads + threadIdx.x;
        for (int sum = 0; sum < sums; sum++) group[sum * q1_threads] += row[sum];
    };
    int first = blockIdx.x * q1_threads + threadIdx.x, stride = gridDim.x * q1_threads;
    int quads = n / 4;
#pragma unroll 2
    for (int i = first; i < quads; i += stride) {
        auto words = [=](const u32* column) { return __ldg(reinterpret_cast<const uint4*>(column) + i); };
        auto bytes = [=](const u8* column) { return __ldg(reinterpret_cast<const uchar4*>(column) + i); };
        uint4 date = words(in.date), price = words(in.price);
        uchar4 f = bytes(in.flag), s = bytes(in.status), q = bytes(in.quantity), d = bytes(in.discount), t = bytes(in.tax);
        add(date.x, price.x, f.x, s.x, q.x, d.x, t.x);
        add(date.y, price.y, f.y, s.y, q.y, d.y, t.y);
        add(date.z, price.z, f.z, s.z, q.z, d.z, t.z);
        add(date.w, price.w, f.w, s.w, q.w, d.w, t.w);
    }
    for (int i = quads * 4 + first; i < n; i += stride) {
        add(in.date[i], in.price[i], in.flag[i], in.status[i], in.quantity[i], in.discount[i], in.tax[i]);
    }
    __syncthreads();
    for (int slot = threadIdx.x / 32; slot < groups * sums; slot += q1_threads / 32) {
        Sum total = 0;
        for (int thread = threadIdx.x % 32; thread < q1_threads; thread += 32) total += own[slot * q1_threads + thread];
        for (int distance = 16; distance > 0; distance /= 2) total += __shfl_down_sync(~0u, total, distance);
        if (threadIdx.x % 32 == 0) atomicAdd(totals + slot, total);
    }
}

template <class T> Buffer<T> column(u64 stream, int n, u32 first, u32 count) {
    return generate<T>(n, [=] __device__(u64 i) { return T(first + uniform<u32>(stream, i) % count); });
}

Measurement pricing_summary(int n) {
    auto date = column<u32>(0, n, 0, 2500), price = column<u32>(1, n, 90000, 10000000);
    auto flag = column<u8>(2, n, 0, 3), status = column<u8>(3, n, 0, 2), quantity = column<u8>(4, n, 1, 50);
    auto discount = column<u8>(5, n, 0, 11), tax = column<u8>(6, n, 0, 9);
    LineItems items{date.get(), price.get(), flag.get(), status.get(), quantity.get(), discount.get(), tax.get()};
    int statuses = 2, groups = 3 * statuses;
    size_t shared = groups * sums * q1_threads * sizeof(Sum);
    int blocks = resident_blocks(pricing_kernel, q1_threads, shared);
    Buffer<Sum> totals(groups * sums);
    std::vector<Sum> result;
    double time = measure(Clock::blocking, [&] {
        check(cudaMemsetAsync(totals.get(), 0, groups * sums * sizeof(Sum)));
        pricing_kernel<<<blocks, q1_threads, shared>>>(items, n, 2450, statuses, groups, totals.get());
        result = download(totals, groups * sums);
    });
    u64 sum = 0;
    for (size_t i = 0; i < result.size(); i++) sum += mix(i, result[i]);
    return {time, sum};
}

// k-means. A block keeps the centres and its sums in shared memory, where it adds with atomics.

constexpr int dimensions = 16, clusters = 64, cluster_words = dimensions + 1, k_means_threads = 256;

struct alignas(16) Point {
    f32 at[dimensions];
};

__global__ void assign_kernel(const Point* __restrict__ points, int n, const Point* __restrict__ from, int k, f32* totals) {
    extern __shared__ Point centres[];
    f32* own = reinterpret_cast<f32*>(centres + k);
    for (int c = threadIdx.x; c < k; c += blockDim.x) centres[c] = from[c];
    for (int word = threadIdx.x; word < k * cluster_words; word += blockDim.x) own[word] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        Point point = points[i];
        int best = 0;
        f32 least = INFINITY;
        for (int c = 0; c < k; c++) {
            f32 distance = 0;
            for (int axis = 0; axis < dimensions; axis++) {
                f32 step = point.at[axis] - centres[c].at[axis];
                distance = fmaf(step, step, distance);
            }
            if (distance < least) best = c, least = distance;
        }
        for (int axis = 0; axis < dimensions; axis++) atomicAdd(own + best * cluster_words + axis, point.at[axis]);
        atomicAdd(own + best * cluster_words + dimensions, 1.0f);
    }
    __syncthreads();
    for (int word = threadIdx.x; word < k * cluster_words; word += blockDim.x) atomicAdd(totals + word, own[word]);
}

__global__ void mean_kernel(const f32* totals, f32* centres) {
    const f32* cluster = totals + blockIdx.x * cluster_words;
    centres[blockIdx.x * dimensions + threadIdx.x] = cluster[threadIdx.x] / fmaxf(cluster[dimensions], 1);
}

Measurement k_means(int n) {
    auto coordinates = uniform_items<f32>(0, size_t(n) * dimensions);
    auto points = reinterpret_cast<const Point*>(coordinates.get());
    Buffer<f32> totals(clusters * cluster_words), next(clusters * dimensions);
    size_t shared = clusters * (sizeof(Point) + cluster_words * sizeof(f32));
    int blocks = resident_blocks(assign_kernel, k_means_threads, shared);
    double time = measure(Clock::wall, [&] {
        check(cudaMemsetAsync(totals.get(), 0, clusters * cluster_words * sizeof(f32)));
        assign_kernel<<<blocks, k_means_threads, shared>>>(points, n, points, clusters, totals.get());
        mean_kernel<<<clusters, dimensions>>>(totals.get(), next.get());
    });
    f64 spread = 0;
    for (f32 coordinate : download(next, clusters * dimensions)) spread += f64(coordinate - 0.5f) * (coordinate - 0.5f);
    return {time, spread};
}

// Breadth-first search. A block scans the degrees of its part of the frontier, and shares those edges among its threads.

constexpr u32 unseen = ~0u;
constexpr int search_threads = 256;

__global__ void advance_kernel(const u32* __restrict__ offsets, const u32* __restrict__ targets, const u32* frontier,
                               u32 count, u32 per_block, u32 level, u32* levels, u32* queue, u32* queue_len) {
    using Scan = cub::BlockScan<u32, search_threads>;
    __shared__ Scan::TempStorage scratch;
    __shared__ u32 before[search_threads], starts[search_threads];
    u32 i = blockIdx.x * per_block + threadIdx.x, degree = 0, edges;
    if (threadIdx.x < per_block && i < count) {
        starts[threadIdx.x] = offsets[frontier[i]];
        degree = offsets[frontier[i] + 1] - starts[threadIdx.x];
    }
    Scan(scratch).ExclusiveSum(degree, before[threadIdx.x], edges);
    __syncthreads();
    for (u32 edge = threadIdx.x; edge < edges; edge += search_threads) {
        u32 owner = 0;
        for (u32 step = search_threads / 2; step > 0; step /= 2) owner += before[owner + step] <= edge ? step : 0;
        u32 vertex = targets[starts[owner] + edge - before[owner]];
        if (levels[vertex] == unseen && atomicCAS(levels + vertex, unseen, level) == unseen) {
            queue[atomicAdd(queue_len, 1)] = vertex;
        }
    }
}

Measurement breadth_first_search(int n) {
    auto offsets = generate<u32>(n + 1, [] __device__(u64 i) { return min((1u << 21) / ((uniform<u32>(0, i) >> 12) + 1), 1u << 16); });
    size_t bytes = 0;
    check(cub::DeviceScan::ExclusiveSum(nullptr, bytes, offsets.get(), n + 1));
    check(cub::DeviceScan::ExclusiveSum(Buffer<char>(bytes).get(), bytes, offsets.get(), n + 1));
    auto targets = generate<u32>(offsets.read(n), [=] __device__(u64 i) {
        return u32(((u64(uniform<u32>(1, i)) * uniform<u32>(2, i) >> 32) * n) >> 32);
    });
    Buffer<u32> levels(n), queue(n), added(1);
    double time = measure(Clock::blocking, [&] {
        check(cudaMemsetAsync(levels.get(), 0xff, n * sizeof(u32)));
        check(cudaMemsetAsync(levels.get(), 0, sizeof(u32)));
        check(cudaMemsetAsync(queue.get(), 0, sizeof(u32)));
        for (u32 start = 0, end = 1, level = 1; start < end; level++) {
            // A small frontier is spread over more blocks, so that it still fills the GPU.
            u32 count = end - start, per_block = std::min<u32>(count / 4096 + 1, search_threads);
            check(cudaMemsetAsync(added.get(), 0, sizeof(u32)));
            advance_kernel<<<(count + per_block - 1) / per_block, search_threads>>>(
                offsets.get(), targets.get(), queue.get() + start, count, per_block, level, levels.get(), queue.get() + end, added.get());
            start = end;
            end += added.read();
        }
    });
    return {time, checksum(levels.get(), n)};
}

const Cases cases{
    {"cuda/tpch-q1", pricing_summary},
    {"cuda/k-means", k_means},
    {"cuda/breadth-first-search", breadth_first_search},
};

}  // namespace
