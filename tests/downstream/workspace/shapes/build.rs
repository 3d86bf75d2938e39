fn main() {
    devvec_build::Kernels::new("src/kernels.rs").dependency("glam", &["libm"]).compile();
}
