//! Thrust for Rust: a GPU vector and its parallel algorithms
