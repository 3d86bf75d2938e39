//! Builds, tests, lints, benchmarks and bundles devvec
fn main() {}
