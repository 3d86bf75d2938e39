//! Compiles devvec pipelines from Rust to PTX in a build script
