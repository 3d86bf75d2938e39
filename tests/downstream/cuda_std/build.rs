fn main() {
    devvec_build::compile_cuda_std("src/cuda_kernels.rs");
}
