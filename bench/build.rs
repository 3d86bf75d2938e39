//! Compiles the benchmark's pipelines, and those of the examples that it times.

fn main() {
    devvec_build::compile("src/kernels/mod.rs");
    for example in ["breadth_first_search", "heat", "k_means", "tpch_q1"] {
        devvec_build::compile(format!("../examples/src/bin/{example}/kernels.rs"));
    }
}
