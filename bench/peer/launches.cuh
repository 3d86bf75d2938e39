// Launches kernels one after another, and makes graphs of them.
#pragma once

#include <algorithm>

#include "common.cuh"

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Graph = std::unique_ptr<CUgraphExec_st, Releaser<cudaGraphExecDestroy>>;

// A stream that is ordered with the default one, on which the buffers are made and read.
inline Stream new_stream() {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    return Stream(stream);
}

inline Graph capture(cudaStream_t stream, const Step& work) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    check(cudaGraphDestroy(graph));
    return Graph(executable);
}

// When a kernel lets the next one start. All but `none` are programmatic dependent launches.
enum Overlap { none, at_exit, after_wait, at_once };

// Waits until the kernel before has ended. No load of what that one writes may be read-only unless its address comes from a
// later load, since ptxas is free to move it above the wait.
template <Overlap overlap> __device__ void wait_for_previous() {
#if __CUDA_ARCH__ >= 900
    if constexpr (overlap == at_once) cudaTriggerProgrammaticLaunchCompletion();
    if constexpr (overlap != none) cudaGridDependencySynchronize();
    if constexpr (overlap == after_wait) cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// Launches a kernel that calls `wait_for_previous<overlap>`. Before `sm_90`, every launch is an ordinary one.
template <Overlap overlap, class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int blocks, int threads, cudaStream_t stream, Arguments... arguments) {
    if constexpr (overlap == none || std::min({__CUDA_ARCH_LIST__}) < 900) {
        kernel<<<blocks, threads, 0, stream>>>(arguments...);
    } else {
        cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
        attribute.val.programmaticStreamSerializationAllowed = 1;
        cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, stream, &attribute, 1};
        check(cudaLaunchKernelEx(&config, kernel, arguments...));
    }
}
