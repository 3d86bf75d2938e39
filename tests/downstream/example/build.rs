fn main() {
    devvec_build::compile("src/kernels.rs");
}
