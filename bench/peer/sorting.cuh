// What the cases that sort have in common.
#pragma once

#include <cub/util_type.cuh>

#include "inputs.cuh"

// An input, and the two buffers that a sort alternates between. The result may stay in either.
template <class T> struct Alternating {
    Alternating(Buffer<T> input, int n) : n(n), input(std::move(input)), front(n), back(n) {}

    void restore() {
        copy_on_device(front.get(), input.get(), n);
        buffers = {front.get(), back.get()};
    }

    T* current() { return buffers.Current(); }

    int n;
    Buffer<T> input, front, back;
    cub::DoubleBuffer<T> buffers{front.get(), back.get()};
};

template <class T> Buffer<T> sort_keys(int n, const Shape& shape) {
    return make<T>(n, distribution(shape.word("keys")));
}
