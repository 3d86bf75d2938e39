// The kernels of the `tiles` and `cuda_std` examples, line for line in CUDA C++.
#include <cmath>

#include "data.cuh"

namespace {

int blocks_for(int items, int each) { return (items + each - 1) / each; }

constexpr int side = 32, rows_at_once = 8;

__global__ __launch_bounds__(side * rows_at_once) void transpose_kernel(const f32* __restrict__ input, f32* __restrict__ output,
                                                                        int rows, int columns) {
    __shared__ f32 tile[side][side + 1];
    int x = threadIdx.x, top = blockIdx.y * side, left = blockIdx.x * side;
#pragma unroll
    for (int step = 0; step < side; step += rows_at_once) {
        int y = threadIdx.y + step;
        tile[y][x] = top + y < rows && left + x < columns ? input[size_t(top + y) * columns + left + x] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < side; step += rows_at_once) {
        int y = threadIdx.y + step;
        if (left + y < columns && top + x < rows) output[size_t(left + y) * rows + top + x] = tile[x][y];
    }
}

// `n` is the side of the matrices here and in the products.
Measurement transpose(int n) {
    size_t count = size_t(n) * n;
    Buffer<f32> input = uniform_items<f32>(0, count), output(count);
    dim3 grid(blocks_for(n, side), blocks_for(n, side)), block(side, rows_at_once);
    double time = measure(Clock::device, [&] { transpose_kernel<<<grid, block>>>(input.get(), output.get(), n, n); });
    return {time, checksum(output.get(), count)};
}

// A block of 16 × 16 threads makes 16 * patch rows and columns of the product.
template <int patch>
__global__ __launch_bounds__(256) void product_kernel(const f32* __restrict__ a, const f32* __restrict__ b, f32* __restrict__ c,
                                                      int rows, int inner, int columns) {
    constexpr int depth = 16, width = depth * patch;
    __shared__ __align__(16) f32 of_a[width][depth], of_b[depth][width];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * width, left = blockIdx.x * width;
    f32 sums[patch][patch] = {};
    for (int start = 0; start < inner; start += depth) {
#pragma unroll
        for (int part = 0; part < patch; part++) {
            int row = y + depth * part, column = x + depth * part;
            of_a[row][x] = top + row < rows && start + x < inner ? a[size_t(top + row) * inner + start + x] : 0;
            of_b[y][column] = start + y < inner && left + column < columns ? b[size_t(start + y) * columns + left + column] : 0;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < depth; k++) {
            for (int i = 0; i < patch; i++) {
                for (int j = 0; j < patch; j++) sums[i][j] = fmaf(of_a[y * patch + i][k], of_b[k][x * patch + j], sums[i][j]);
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < patch; i++) {
        for (int j = 0; j < patch; j++) {
            int row = top + y * patch + i, column = left + x * patch + j;
            if (row < rows && column < columns) c[size_t(row) * columns + column] = sums[i][j];
        }
    }
}

template <int patch> Measurement product(int n) {
    size_t count = size_t(n) * n;
    Buffer<f32> a = uniform_items<f32>(0, count), b = uniform_items<f32>(1, count), c(count);
    dim3 grid(blocks_for(n, 16 * patch), blocks_for(n, 16 * patch)), block(16, 16);
    double time = measure(Clock::device, [&] { product_kernel<patch><<<grid, block>>>(a.get(), b.get(), c.get(), n, n, n); });
    return {time, checksum(c.get(), count)};
}

constexpr int bodies_at_once = 256;

// What `rsqrtf` is under --use_fast_math.
__device__ f32 estimated_rsqrt(f32 x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__global__ __launch_bounds__(bodies_at_once) void n_body_kernel(const float4* __restrict__ bodies, float4* __restrict__ next,
                                                                float3* __restrict__ velocities, int n, f32 time) {
    __shared__ float4 tile[bodies_at_once];
    int index = blockIdx.x * bodies_at_once + threadIdx.x;
    float4 own = index < n ? bodies[index] : float4{};
    float3 pull{};
    for (int start = 0; start < n; start += bodies_at_once) {
        tile[threadIdx.x] = start + threadIdx.x < n ? bodies[start + threadIdx.x] : float4{};
        __syncthreads();
#pragma unroll 32
        for (int slot = 0; slot < bodies_at_once; slot++) {
            float4 other = tile[slot];
            f32 x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            f32 inverse = estimated_rsqrt(fmaf(z, z, fmaf(y, y, fmaf(x, x, 1e-4f))));
            f32 strength = other.w * inverse * inverse * inverse;
            pull = {pull.x + x * strength, pull.y + y * strength, pull.z + z * strength};
        }
        __syncthreads();
    }
    if (index < n) {
        float3 old = velocities[index], v{old.x + pull.x * time, old.y + pull.y * time, old.z + pull.z * time};
        velocities[index] = v;
        next[index] = {own.x + v.x * time, own.y + v.y * time, own.z + v.z * time, own.w};
    }
}

Measurement n_body(int n) {
    Buffer<f32> bodies = uniform_items<f32>(0, size_t(4) * n), next(size_t(4) * n), velocities(size_t(3) * n);
    auto rest = [&] { check(cudaMemsetAsync(velocities.get(), 0, 3 * sizeof(f32) * n)); };
    auto step = [&] {
        n_body_kernel<<<blocks_for(n, bodies_at_once), bodies_at_once>>>(
            reinterpret_cast<float4*>(bodies.get()), reinterpret_cast<float4*>(next.get()),
            reinterpret_cast<float3*>(velocities.get()), n, 1e-3f);
    };
    double time = measure(Clock::device, step, rest);
    const f32* speeds = velocities.get();
    return {time, total<f64>(size_t(3) * n, [=] __device__(u64 i) { return f64(speeds[i]) * speeds[i]; })};
}

__global__ void vector_sum_kernel(const f32* __restrict__ a, const f32* __restrict__ b, f32* __restrict__ c, u32 n) {
    u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < n) c[index] = a[index] + b[index];
}

Measurement vector_sum(int n) {
    Buffer<f32> a = uniform_items<f32>(0, n), b = uniform_items<f32>(1, n), c(n);
    double time = measure(Clock::device, [&] { vector_sum_kernel<<<blocks_for(n, 256), 256>>>(a.get(), b.get(), c.get(), n); });
    return {time, checksum(c.get(), n)};
}

const Cases cases{
    {"cuda/tiled-transpose", transpose},
    {"cuda/tiled-product-1", product<1>},
    {"cuda/tiled-product-4", product<4>},
    {"cuda/n-body", n_body},
    {"cuda/vector-sum", vector_sum},
};

}  // namespace
