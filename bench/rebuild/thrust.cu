// Five pipelines in Thrust. The time that nvcc takes on this file is the baseline for rebuilding a kernel module.
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include <cmath>
#include <cstdio>

using Floats = thrust::device_vector<float>;

struct Point {
    float x, y;
};

struct Box {
    Point low, high;
};

struct Moments {
    float count, mean, m2;
};

void saxpy(float a, const Floats& x, Floats& y) {
    thrust::transform(x.begin(), x.end(), y.begin(), y.begin(),
                      [=] __host__ __device__(float x, float y) { return a * x + y; });
}

float dot(const Floats& x, const Floats& y) {
    auto pairs = thrust::make_zip_iterator(x.begin(), y.begin());
    auto product = [] __host__ __device__(thrust::tuple<float, float> pair) {
        return thrust::get<0>(pair) * thrust::get<1>(pair);
    };
    return thrust::transform_reduce(pairs, pairs + x.size(), product, 0.0f, cuda::std::plus<float>{});
}

long count_below(const Floats& x, float bound) {
    return thrust::count_if(x.begin(), x.end(), [=] __host__ __device__(float item) { return item < bound; });
}

Box bounding_box(const thrust::device_vector<Point>& points) {
    auto box_of = [] __host__ __device__(Point point) { return Box{point, point}; };
    auto enclose = [] __host__ __device__(Box a, Box b) {
        return Box{{fminf(a.low.x, b.low.x), fminf(a.low.y, b.low.y)},
                   {fmaxf(a.high.x, b.high.x), fmaxf(a.high.y, b.high.y)}};
    };
    Box empty{{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    return thrust::transform_reduce(points.begin(), points.end(), box_of, empty, enclose);
}

Moments moments(const Floats& x) {
    auto moments_of = [] __host__ __device__(float item) { return Moments{1, item, 0}; };
    auto pool = [] __host__ __device__(Moments a, Moments b) {
        float count = a.count + b.count, delta = b.mean - a.mean, share = b.count / count;
        return Moments{count, a.mean + delta * share, a.m2 + b.m2 + delta * delta * a.count * share};
    };
    return thrust::transform_reduce(x.begin(), x.end(), moments_of, Moments{}, pool);
}

int main() {
    Floats x(1000, 1.0f), y(1000, 2.0f);
    thrust::device_vector<Point> points(1000, Point{3, 4});
    saxpy(2, x, y);
    std::printf("%g %ld %g %g\n", dot(x, y), count_below(x, 2), bounding_box(points).high.y, moments(y).mean);
}
