// Unsorted keys by way of CUB's radix sort: group-by, look-ups and joins. src/kernels/keys.rs describes the data.
#include <thrust/iterator/zip_iterator.h>

#include <cub/device/device_copy.cuh>
#include <cub/device/device_for.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_transform.cuh>
#include <cub/thread/thread_search.cuh>
#include <cuda/functional>
#include <cuda/iterator>

#include "data.cuh"

namespace {

using Sum = unsigned long long;

template <class K> Buffer<K> make_keys(u64 stream, int n, u64 ids, const std::string& draw) {
    bool is_unique = draw == "unique", is_hot = draw == "hot", is_zipf = draw == "zipf", is_runs = draw == "runs";
    bool is_progression = draw == "progression", is_high = draw == "highbits";
    return generate<K>(n, [=] __device__(u64 row) {
        u64 word = uniform<u64>(stream, row), id = word % ids;
        if (is_unique) id = row;
        if (is_hot && word >> 63) id = 0;
        if (is_zipf) id = word % (ids >> (word >> 48) % (63 - __clzll(ids < 2 ? 2 : ids)));
        if (is_runs) id = row * ids / n;
        u32 narrow = u32(id) * 0x9E3779B1;
        if (is_progression) return K(id << 12);
        if (is_high) return K(__brevll(id) >> (64 - 8 * sizeof(K)));
        return sizeof(K) == 8 ? K(mix(id, 0)) : K((narrow ^ narrow >> 15) * 0x85EBCA6B);
    });
}

template <class K> Buffer<K> make_keys(u64 stream, int n, const Shape& shape) {
    return make_keys<K>(stream, n, shape.number("ids"), shape.word("draw"));
}

template <class V> Buffer<V> small_values(int n) {
    return generate<V>(n, [] __device__(u64 row) { return V(uniform<u32>(7, row) % 4); });
}

Buffer<u32> row_numbers(int n) {
    return generate<u32>(n, [] __device__(u64 row) { return u32(row); });
}

template <class A, class B> u64 checksum_unordered(const A* first, const B* second, size_t count) {
    return total<Sum>(count, [=] __device__(u64 i) { return mix(u64(first[i]), u64(second[i])); });
}

// A sort that leaves its input as it is, as ours do.
template <class K, class V> struct Sorted {
    Sorted(const K* from_keys, const V* from_values, int n) : keys(n), values(n) {
        sort = with_scratch([=, to_keys = keys.get(), to_values = values.get()](void* scratch, size_t& bytes) {
            return cub::DeviceRadixSort::SortPairs(scratch, bytes, from_keys, to_keys, from_values, to_values, n);
        });
    }

    Buffer<K> keys;
    Buffer<V> values;
    Step sort;
};

// Times some steps, one after the other.
double measure_steps(std::initializer_list<Step> steps) {
    return measure(Clock::wall, [&] {
        for (const Step& step : steps) step();
    });
}

// Group-by.

template <class K, class V, class Op> Measurement group_by(int n, const Shape& shape) {
    Buffer<K> keys = make_keys<K>(0, n, shape), firsts(n);
    Buffer<V> values = small_values<V>(n), totals(n);
    Sorted<K, V> sorted(keys.get(), values.get(), n);
    int* groups = mapped<int>();
    Step reduce = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, sorted.keys.get(), firsts.get(), sorted.values.get(),
                                              totals.get(), groups, Op{}, n);
    });
    double time = measure_steps({sorted.sort, reduce});
    return {time, checksum_unordered(firsts.get(), totals.get(), *groups)};
}

template <bool counts> Measurement of_keys(int n, const Shape& shape) {
    Buffer<u32> keys = make_keys<u32>(0, n, shape), sorted(n), firsts(n);
    Buffer<u64> lengths(n);
    int* groups = mapped<int>();
    Step sort = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys.get(), sorted.get(), n);
    });
    auto widened = cuda::make_transform_output_iterator(lengths.get(), cuda::std::identity{});
    Step finish = with_scratch([&](void* scratch, size_t& bytes) {
        if (!counts) return cub::DeviceSelect::Unique(scratch, bytes, sorted.get(), firsts.get(), groups, n);
        return cub::DeviceRunLengthEncode::Encode(scratch, bytes, sorted.get(), firsts.get(), widened, groups, n);
    });
    double time = measure_steps({sort, finish});
    return {time, counts ? checksum_unordered(firsts.get(), lengths.get(), *groups)
                         : checksum_unordered(firsts.get(), firsts.get(), *groups)};
}

struct Three {
    u64 sum;
    u32 most, count;
};

struct ThreeOf {
    __host__ __device__ Three operator()(u32 value) const { return {value, value, 1}; }
};

struct AddThree {
    __host__ __device__ Three operator()(Three a, Three b) const {
        return {a.sum + b.sum, a.most > b.most ? a.most : b.most, a.count + b.count};
    }
};

struct HasValue {
    template <class Row> __device__ bool operator()(Row row) const { return cuda::std::get<1>(row) > 0; }
};

// The filter comes first, and the values are widened only after the sort.
Measurement three(int n, const Shape& shape) {
    Buffer<u32> keys = make_keys<u32>(0, n, shape), values = small_values<u32>(n), kept_keys(n), kept_values(n),
                firsts(n);
    Buffer<Three> totals(n);
    int *kept = mapped<int>(0), *groups = mapped<int>(1);
    Step select = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, thrust::make_zip_iterator(keys.get(), values.get()),
                                     thrust::make_zip_iterator(kept_keys.get(), kept_values.get()), kept, n,
                                     HasValue{});
    });
    Step wait = [] { check(cudaStreamSynchronize(0)); };
    select(), wait();
    Sorted<u32, u32> sorted(kept_keys.get(), kept_values.get(), *kept);
    Step reduce = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, sorted.keys.get(), firsts.get(),
                                              cuda::make_transform_iterator(sorted.values.get(), ThreeOf{}),
                                              totals.get(), groups, AddThree{}, *kept);
    });
    double time = measure_steps({select, wait, sorted.sort, reduce});
    return {time, total<Sum>(*groups, [keys = firsts.get(), totals = totals.get()] __device__(u64 i) {
                return mix(keys[i], mix(totals[i].sum, u64(totals[i].most) << 32 | totals[i].count));
            })};
}

struct LongKey {
    u32 a, b, c;
    __host__ __device__ bool operator==(const LongKey& other) const {
        return a == other.a && b == other.b && c == other.c;
    }
};

struct LongKeyParts {
    __host__ __device__ cuda::std::tuple<u32&, u32&, u32&> operator()(LongKey& key) const {
        return {key.a, key.b, key.c};
    }
};

// The keys are packed outside the clock.
Measurement long_keys(int n, const Shape& shape) {
    Buffer<u64> high = make_keys<u64>(0, n, shape);
    Buffer<u32> low = make_keys<u32>(0, n, shape), values = small_values<u32>(n), sorted_values(n), sums(n);
    auto keys = generate<LongKey>(n, [high = high.get(), low = low.get()] __device__(u64 i) {
        return LongKey{u32(high[i] >> 32), u32(high[i]), low[i]};
    });
    Buffer<LongKey> sorted(n), firsts(n);
    int* groups = mapped<int>();
    Step sort = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.get(), sorted.get(), values.get(),
                                               sorted_values.get(), n, LongKeyParts{});
    });
    Step reduce = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, sorted.get(), firsts.get(), sorted_values.get(),
                                              sums.get(), groups, cuda::std::plus<>{}, n);
    });
    double time = measure_steps({sort, reduce});
    return {time, total<Sum>(*groups, [keys = firsts.get(), sums = sums.get()] __device__(u64 i) {
                return mix(keys[i].c, sums[i]);
            })};
}

// The last value of each key: a stable sort, and the first of each run from the end.
template <class K> Measurement build(int n, const Shape& shape) {
    Buffer<K> keys = make_keys<K>(0, n, shape), firsts(n);
    Buffer<u32> values = uniform_items<u32>(2, n), lasts(n);
    Sorted<K, u32> sorted(keys.get(), values.get(), n);
    int* groups = mapped<int>();
    Step keep = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::UniqueByKey(scratch, bytes, cuda::std::make_reverse_iterator(sorted.keys.get() + n),
                                              cuda::std::make_reverse_iterator(sorted.values.get() + n), firsts.get(),
                                              lasts.get(), groups, n);
    });
    double time = measure_steps({sorted.sort, keep});
    return {time, checksum_unordered(firsts.get(), lasts.get(), *groups)};
}

// Look-ups and joins. Each is timed twice: with a binary search for each row as it comes, and with the rows sorted first, so that
// their searches share cache lines.

struct alignas(8) Found {
    u32 is_there, value;
};

template <class K> struct Search {
    const K* keys;
    const u32* values;
    int len;

    __device__ Found operator()(K key) const {
        int at = cub::LowerBound(keys, len, key);
        return at < len && keys[at] == key ? Found{1, values[at]} : Found{0, 0};
    }
};

template <class K> struct SearchAndScatter {
    Search<K> search;
    const K* needles;
    const u32* rows;
    Found* found;

    __device__ void operator()(int i) const { found[rows[i]] = search(needles[i]); }
};

template <class K> Step search_each(const K* needles, int n, Search<K> search, Found* found) {
    return
        [=] { check(cub::DeviceTransform::Transform(needles, found, n, cuda::proclaim_copyable_arguments(search))); };
}

template <class K> Measurement look_up(int n, const Shape& shape) {
    int ids = shape.number("ids");
    Buffer<K> keys = make_keys<K>(1, ids, ids, "unique"), needles = make_keys<K>(0, n, shape);
    Buffer<u32> values = uniform_items<u32>(2, ids), rows = row_numbers(n);
    Buffer<Found> found(n);
    Sorted<K, u32> table(keys.get(), values.get(), ids), ordered(needles.get(), rows.get(), n);
    Search<K> search{table.keys.get(), table.values.get(), ids};
    auto result = [&](double time) {
        return Measurement{time, checksum_by(n, [found = found.get()] __device__(u64 i) {
                               return found[i].is_there ? u64(found[i].value) : ~u64(0);
                           })};
    };
    Measurement as_they_come = result(measure_steps({table.sort, search_each(needles.get(), n, search, found.get())}));
    SearchAndScatter<K> scatter{search, ordered.keys.get(), ordered.values.get(), found.get()};
    return faster(as_they_come,
                  result(measure_steps({table.sort, ordered.sort, [&] { check(cub::DeviceFor::Bulk(n, scatter)); }})));
}

template <class K> struct RowOf {
    Search<K> search;

    __device__ u32 operator()(K key) const {
        Found found = search(key);
        return found.is_there ? found.value : ~0u;
    }
};

struct HasMatch {
    template <class Pair> __device__ bool operator()(Pair pair) const { return cuda::std::get<1>(pair) != ~0u; }
};

// One in `Share` of the left rows has a match.
template <class K, int Share = 1> Measurement join_unique(int n, const Shape& shape) {
    int ids = shape.number("ids"), *pairs = mapped<int>();
    Buffer<K> left = make_keys<K>(0, n, u64(Share) * ids, shape.word("draw"));
    Buffer<K> right = make_keys<K>(1, ids, ids, "unique");
    Buffer<u32> rows = row_numbers(std::max(n, ids)), matches(n);
    Buffer<u64> left_rows(n), right_rows(n);
    Sorted<K, u32> table(right.get(), rows.get(), ids), ordered(left.get(), rows.get(), n);
    auto run = [&](const Step& sort_left, const K* keys, auto own_rows) {
        RowOf<K> row_of{{table.keys.get(), table.values.get(), ids}};
        Step search = [&] {
            check(cub::DeviceTransform::Transform(keys, matches.get(), n, cuda::proclaim_copyable_arguments(row_of)));
        };
        Step select = with_scratch([&](void* scratch, size_t& bytes) {
            return cub::DeviceSelect::If(scratch, bytes, thrust::make_zip_iterator(own_rows, matches.get()),
                                         thrust::make_zip_iterator(left_rows.get(), right_rows.get()), pairs, n,
                                         HasMatch{});
        });
        double time = measure_steps({table.sort, sort_left, search, select});
        return Measurement{time, checksum_unordered(left_rows.get(), right_rows.get(), *pairs)};
    };
    return faster(run([] {}, left.get(), cuda::counting_iterator<u32>(0)),
                  run(ordered.sort, ordered.keys.get(), ordered.values.get()));
}

// What a left row has matched, and where its pairs go.
struct Matches {
    u32 *starts, *counts, *offsets;
    const u32* right_rows;
    u64 *left_out, *right_out;
    int len;
};

template <class K> struct FindRun {
    Matches matches;
    const K *left, *right;

    __device__ void operator()(int row) const {
        int start = cub::LowerBound(right, matches.len, left[row]);
        matches.starts[row] = start;
        matches.counts[row] = cub::UpperBound(right, matches.len, left[row]) - start;
    }
};

// A thread for each pair, which searches for its row. This shares any counts evenly.
struct WritePair {
    Matches matches;

    __device__ void operator()(int pair) const {
        int row = cub::UpperBound(matches.offsets, matches.len, u32(pair)) - 1;
        matches.left_out[pair] = row;
        matches.right_out[pair] = matches.right_rows[matches.starts[row] + pair - matches.offsets[row]];
    }
};

// The ranges that `DeviceCopy::Batched` reads and writes for a row, which it also shares evenly.
struct RowRepeated {
    __host__ __device__ auto operator()(int row) const { return cuda::constant_iterator<u64>(row); }
};

template <class T> struct From {
    T* items;
    const u32* offsets;

    __host__ __device__ T* operator()(int row) const { return items + offsets[row]; }
};

template <class K> Measurement join_repeats(int pairs, const Shape& shape) {
    int n = pairs / 100;
    Buffer<K> left = make_keys<K>(0, n, shape), right = make_keys<K>(1, n, shape);
    Buffer<u32> rows = row_numbers(n), starts(n), counts(n + 1), offsets(n + 1);
    Buffer<u64> left_rows(2 * size_t(pairs)), right_rows(2 * size_t(pairs));
    Sorted<K, u32> table(right.get(), rows.get(), n);
    Matches matches{
        starts.get(), counts.get(), offsets.get(), table.values.get(), left_rows.get(), right_rows.get(), n};
    u32 len = 0;
    Step find = [&] { check(cub::DeviceFor::Bulk(n, FindRun<K>{matches, left.get(), table.keys.get()})); };
    Step scan = with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, counts.get(), offsets.get(), n + 1);
    });
    Step count = [&] { len = offsets.read(n); };
    auto each_row = [](auto function) {
        return cuda::make_transform_iterator(cuda::counting_iterator<int>(0), function);
    };
    auto copy = [&](auto from, u64* to) {
        return with_scratch([=, counts = counts.get(), offsets = offsets.get()](void* scratch, size_t& bytes) {
            return cub::DeviceCopy::Batched(scratch, bytes, each_row(from), each_row(From<u64>{to, offsets}), counts,
                                            n);
        });
    };
    auto run = [&](const Step& first, const Step& second) {
        double time = measure_steps({table.sort, find, scan, count, first, second});
        return Measurement{time, checksum_unordered(left_rows.get(), right_rows.get(), len)};
    };
    return faster(
        run([&] { check(cub::DeviceFor::Bulk(int(len), WritePair{matches})); }, [] {}),
        run(copy(RowRepeated{}, left_rows.get()), copy(From<u32>{table.values.get(), starts.get()}, right_rows.get())));
}

using Plus = cuda::std::plus<>;

const Cases cases{
    {"keys/sum/u32", group_by<u32, u32, Plus>},
    {"keys/sum/u64", group_by<u64, u32, Plus>},
    {"keys/sum/u64/f64", group_by<u64, f64, Plus>},
    {"keys/max/u32/u64", group_by<u32, u64, cuda::maximum<>>},
    {"keys/min/u32/f32", group_by<u32, f32, cuda::minimum<>>},
    {"keys/value-counts", of_keys<true>},
    {"keys/distinct", of_keys<false>},
    {"keys/three", three},
    {"keys/long-keys", long_keys},
    {"keys/build/u32", build<u32>},
    {"keys/look-up/u32", look_up<u32>},
    {"keys/look-up/u64", look_up<u64>},
    {"keys/join-unique/u32", join_unique<u32>},
    {"keys/join-unique/u64", join_unique<u64>},
    {"keys/join-half/u32", join_unique<u32, 2>},
    {"keys/join-repeats/u32", join_repeats<u32>},
    {"keys/join-repeats/u64", join_repeats<u64>},
};

}  // namespace
