// A query like TPC-H's third, with hash tables in plain CUDA C++. Its plan is that of the worked example: each of two filters gives
// the size of a table and then its keys, and the line items probe the second table and add to their orders.
//
// Zero marks an empty slot, since no key is zero. All memory is allocated beforehand.
#include <thrust/iterator/zip_iterator.h>

#include <cub/device/device_select.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>
#include <cuda/std/execution>

#include "data.cuh"

namespace {

using Sum = unsigned long long;
constexpr int threads = 256, shown = 10;

// Linear probing at a load of 0.4. A slot has a key, and the row that it came from.
struct Table {
    uint2* slots;
    u32 len;

    __device__ u32 home(u32 key) const {
        key *= 0x9E3779B1;
        return __umulhi((key ^ key >> 15) * 0x85EBCA6B, len);
    }

    __device__ int find(u32 key) const {
        for (u32 at = home(key);; at = at + 1 < len ? at + 1 : 0) {
            uint2 slot = __ldg(slots + at);
            if (slot.x == key) return slot.y;
            if (slot.x == 0) return -1;
        }
    }
};

__global__ void build_kernel(Table table, const u32* keys, int n) {
    int row = blockIdx.x * threads + threadIdx.x;
    if (row >= n) return;
    u32 key = keys[row], at = table.home(key);
    while (atomicCAS(reinterpret_cast<Sum*>(table.slots + at), 0, Sum(row) << 32 | key) != 0)
        at = at + 1 < table.len ? at + 1 : 0;
}

// Waits for the number of keys.
Table build(uint2* slots, const u32* keys, const int* count) {
    check(cudaStreamSynchronize(0));
    Table table{slots, u32(*count) * 5 / 2 + 1};
    check(cudaMemsetAsync(slots, 0, table.len * sizeof(uint2)));
    build_kernel<<<*count / threads + 1, threads>>>(table, keys, *count);
    return table;
}

struct IsSegment {
    u8 wanted;
    __device__ bool operator()(u8 segment) const { return segment == wanted; }
};

struct IsOpen {
    Table customers;
    u32 day;

    template <class Order> __device__ bool operator()(Order order) const {
        return cuda::std::get<1>(order) < day && customers.find(cuda::std::get<0>(order)) >= 0;
    }
};

// A thread takes four line items, and reads the prices only of those that match.
__global__ void revenue_kernel(const uint4* orders, const uint4* ship_dates, const u32* prices, const u8* discounts,
                               int quads, u32 day, Table open, Sum* revenues) {
    int quad = blockIdx.x * threads + threadIdx.x;
    if (quad >= quads) return;
    auto add = [&](int item, u32 order, u32 ship_date) {
        int row = ship_date > day ? open.find(order) : -1;
        if (row >= 0) atomicAdd(revenues + row, Sum(prices[item]) * (100 - discounts[item]));
    };
    uint4 order = __ldg(orders + quad), ship_date = __ldg(ship_dates + quad);
    add(4 * quad, order.x, ship_date.x);
    add(4 * quad + 1, order.y, ship_date.y);
    add(4 * quad + 2, order.z, ship_date.z);
    add(4 * quad + 3, order.w, ship_date.w);
}

struct Result {
    u64 key, revenue, date;
};

__global__ void report_kernel(const Sum* revenues, const int* rows, const u32* keys, const u32* dates,
                              Result* results) {
    results[threadIdx.x] = {keys[rows[threadIdx.x]], revenues[threadIdx.x], dates[rows[threadIdx.x]]};
}

template <class T> Buffer<T> column(u64 stream, int n, u32 first, u32 count) {
    return generate<T>(n, [=] __device__(u64 i) { return T(first + uniform<u32>(stream, i) % count); });
}

Buffer<u32> order_keys(int n, int times) {
    return generate<u32>(n, [=] __device__(u64 i) { return u32(i / times / 8 * 32 + i / times % 8 + 1); });
}

Measurement shipping_priority(int n) {
    int orders = n / 4, customers = n / 40, day = 1168;
    auto customer_key = generate<u32>(customers, [] __device__(u64 i) { return u32(i + 1); });
    auto key = order_keys(orders, 1), customer = column<u32>(1, orders, 1, customers),
         date = column<u32>(2, orders, 0, 2406);
    auto order = order_keys(4 * orders, 4), price = column<u32>(4, 4 * orders, 90000, 10000000);
    auto ship_date = generate<u32>(
        4 * orders, [date = date.get()] __device__(u64 i) { return date[i / 4] + 1 + uniform<u32>(3, i) % 121; });
    auto segment = column<u8>(0, customers, 0, 5), discount = column<u8>(5, 4 * orders, 0, 11);

    Buffer<u32> wanted(customers), open_keys(orders), open_dates(orders);
    Buffer<uint2> customer_slots(3 * customers), order_slots(3 * size_t(orders));
    Buffer<Sum> revenues(orders), top(shown);
    Buffer<int> top_rows(shown);
    Buffer<char> scratch(64 << 20);
    int* count = mapped<int>(0);
    Result* results = mapped<Result>(1);
    auto any_order = cuda::execution::require(cuda::execution::determinism::not_guaranteed,
                                              cuda::execution::output_ordering::unsorted);
    double time = measure(Clock::blocking, [&] {
        size_t bytes = 64 << 20;
        check(cub::DeviceSelect::FlaggedIf(scratch.get(), bytes, customer_key.get(), segment.get(), wanted.get(), count,
                                           customers, IsSegment{1}));
        IsOpen is_open{build(customer_slots.get(), wanted.get(), count), u32(day)};
        check(cub::DeviceSelect::FlaggedIf(scratch.get(), bytes, thrust::make_zip_iterator(key.get(), date.get()),
                                           thrust::make_zip_iterator(customer.get(), date.get()),
                                           thrust::make_zip_iterator(open_keys.get(), open_dates.get()), count, orders,
                                           is_open));
        Table open = build(order_slots.get(), open_keys.get(), count);
        check(cudaMemsetAsync(revenues.get(), 0, *count * sizeof(Sum)));
        revenue_kernel<<<orders / threads + 1, threads>>>(reinterpret_cast<uint4*>(order.get()),
                                                          reinterpret_cast<uint4*>(ship_date.get()), price.get(),
                                                          discount.get(), orders, day, open, revenues.get());
        check(cub::DeviceTopK::MaxPairs(scratch.get(), bytes, revenues.get(), top.get(),
                                        cuda::counting_iterator<int>(0), top_rows.get(), *count, shown, any_order));
        report_kernel<<<1, shown>>>(top.get(), top_rows.get(), open_keys.get(), open_dates.get(), results);
        check(cudaStreamSynchronize(0));
        std::sort(results, results + shown, [](const Result& a, const Result& b) { return a.revenue > b.revenue; });
    });
    u64 sum = 0;
    for (int i = 0; i < shown; i++)
        sum += mix(3 * i, results[i].key) + mix(3 * i + 1, results[i].revenue) + mix(3 * i + 2, results[i].date);
    return {time, sum};
}

const Cases cases{{"cuda/tpch-q3", shipping_priority}};

}  // namespace
