// The peer's memory. It comes from a pool that keeps what is freed, so that setting up a case takes little time.
#include "common.cuh"

namespace {

cudaMemPool_t new_pool() {
    cudaMemPool_t pool;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    u64 keep = u64(16) << 30;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    return pool;
}

}  // namespace

void* allocate(size_t bytes) {
    static cudaMemPool_t pool = new_pool();
    void* memory = nullptr;
    // Even no bytes get an address, since CUB takes a null scratch as a question.
    check(cudaMallocFromPoolAsync(&memory, bytes + 1, pool, nullptr));
    check(cudaMemsetAsync(memory, 0xA5, bytes));
    return memory;
}

void release(void* memory) { cudaFreeAsync(memory, nullptr); }

void* mapped_page() {
    static void* page = nullptr;
    if (!page) check(cudaHostAlloc(&page, 4096, cudaHostAllocMapped));
    return page;
}
