// CUB's block primitives. Each block reduces, scans or sorts one tile, and `n` is a whole number of tiles. A case takes the
// fastest of CUB's algorithms for the work, and of its ways to load and store a tile.
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include "data.cuh"

namespace {

using namespace cub;

template <class T> using Kernel = void (*)(const T*, T*);

template <class T> Measurement fastest(int n, int threads, int items, int outputs, std::initializer_list<Kernel<T>> kernels) {
    Buffer<T> input = uniform_items<T>(0, n), output(outputs);
    std::vector<Measurement> forms;
    for (Kernel<T> kernel : kernels) {
        double time = measure(Clock::device, [&] { kernel<<<n / (threads * items), threads>>>(input.get(), output.get()); });
        forms.push_back({time, checksum(output.get(), outputs)});
    }
    Measurement best = forms[0];
    for (const Measurement& form : forms) best = faster(best, form);
    return best;
}

template <int threads, int items, class T> __device__ T* own_tile(T* all) { return all + size_t(blockIdx.x) * threads * items; }

template <class T, int threads, int items, BlockLoadAlgorithm loads, BlockReduceAlgorithm algorithm>
__global__ __launch_bounds__(threads) void reduce_kernel(const T* __restrict__ input, T* __restrict__ output) {
    T own[items];
    BlockLoad<T, threads, items, loads>().Load(own_tile<threads, items>(input), own);
    T sum = BlockReduce<T, threads, algorithm>().Sum(own);
    if (threadIdx.x == 0) output[blockIdx.x] = sum;
}

template <class T, int threads, int items> Measurement block_reduce(int n) {
    return fastest<T>(n, threads, items, n / (threads * items), {
        reduce_kernel<T, threads, items, BLOCK_LOAD_VECTORIZE, BLOCK_REDUCE_WARP_REDUCTIONS>,
        reduce_kernel<T, threads, items, BLOCK_LOAD_STRIPED, BLOCK_REDUCE_WARP_REDUCTIONS>,
        reduce_kernel<T, threads, items, BLOCK_LOAD_VECTORIZE, BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>,
    });
}

template <class T, int threads, int items, BlockLoadAlgorithm loads, BlockScanAlgorithm algorithm, BlockStoreAlgorithm stores>
__global__ __launch_bounds__(threads) void scan_kernel(const T* __restrict__ input, T* __restrict__ output) {
    T own[items];
    BlockLoad<T, threads, items, loads>().Load(own_tile<threads, items>(input), own);
    BlockScan<T, threads, algorithm>().InclusiveSum(own, own);
    BlockStore<T, threads, items, stores>().Store(own_tile<threads, items>(output), own);
}

template <class T, int threads, int items> Measurement block_scan(int n) {
    return fastest<T>(n, threads, items, n, {
        scan_kernel<T, threads, items, BLOCK_LOAD_VECTORIZE, BLOCK_SCAN_WARP_SCANS, BLOCK_STORE_VECTORIZE>,
        scan_kernel<T, threads, items, BLOCK_LOAD_VECTORIZE, BLOCK_SCAN_WARP_SCANS, BLOCK_STORE_WARP_TRANSPOSE>,
        scan_kernel<T, threads, items, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_SCAN_WARP_SCANS, BLOCK_STORE_WARP_TRANSPOSE>,
        scan_kernel<T, threads, items, BLOCK_LOAD_VECTORIZE, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_STORE_WARP_TRANSPOSE>,
    });
}

// A sort by all the bits need not be stable, and so can start from a striped load.
template <class T, int threads, int items, int first_bit> __device__ void load_to_sort(const T* input, T (&own)[items]) {
    BlockLoad<T, threads, items, first_bit == 0 ? BLOCK_LOAD_STRIPED : BLOCK_LOAD_VECTORIZE>().Load(own_tile<threads, items>(input), own);
}

template <class T, int threads, int items, int first_bit, int radix_bits>
__global__ __launch_bounds__(threads) void radix_sort_kernel(const T* __restrict__ input, T* __restrict__ output) {
    T own[items];
    load_to_sort<T, threads, items, first_bit>(input, own);
    BlockRadixSort<T, threads, items, NullType, radix_bits>().SortBlockedToStriped(own, first_bit);
    StoreDirectStriped<threads>(threadIdx.x, own_tile<threads, items>(output), own);
}

template <int first_bit> struct HighBitsAreLess {
    template <class T> __device__ bool operator()(T a, T b) const {
        if constexpr (first_bit == 0) return a < b;
        else return u32(a >> first_bit) < u32(b >> first_bit);
    }
};

template <class T, int threads, int items, int first_bit>
__global__ __launch_bounds__(threads) void merge_sort_kernel(const T* __restrict__ input, T* __restrict__ output) {
    using Sort = BlockMergeSort<T, threads, items>;
    using Store = BlockStore<T, threads, items, BLOCK_STORE_WARP_TRANSPOSE>;
    __shared__ union {
        typename Sort::TempStorage sort;
        typename Store::TempStorage store;
    } shared;
    T own[items];
    load_to_sort<T, threads, items, first_bit>(input, own);
    Sort(shared.sort).StableSort(own, HighBitsAreLess<first_bit>());
    __syncthreads();
    Store(shared.store).Store(own_tile<threads, items>(output), own);
}

// A stable sort by the bits from `first_bit` up.
template <class T, int threads, int items, int first_bit = 0> Measurement block_sort(int n) {
    return fastest<T>(n, threads, items, n, {
        radix_sort_kernel<T, threads, items, first_bit, 4>,
        radix_sort_kernel<T, threads, items, first_bit, 5>,
        radix_sort_kernel<T, threads, items, first_bit, 6>,
        merge_sort_kernel<T, threads, items, first_bit>,
    });
}

const Cases cases{
    {"cub/block-reduce-u32-256x8", block_reduce<u32, 256, 8>},
    {"cub/block-reduce-u64-128x7", block_reduce<u64, 128, 7>},
    {"cub/block-reduce-u16-512x16", block_reduce<u16, 512, 16>},
    {"cub/block-scan-u32-256x8", block_scan<u32, 256, 8>},
    {"cub/block-scan-u64-128x7", block_scan<u64, 128, 7>},
    {"cub/block-scan-u16-512x16", block_scan<u16, 512, 16>},
    {"cub/block-sort-u32-256x8", block_sort<u32, 256, 8>},
    {"cub/block-sort-f32-128x16", block_sort<f32, 128, 16>},
    {"cub/block-sort-u64-128x7", block_sort<u64, 128, 7>},
    {"cub/block-sort-u16-256x16", block_sort<u16, 256, 16>},
    {"cub/block-sort-by-u64-256x8", block_sort<u64, 256, 8, 32>},
    {"cub/block-sort-by-u64-128x7", block_sort<u64, 128, 7, 32>},
};

}  // namespace
