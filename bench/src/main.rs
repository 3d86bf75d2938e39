//! Measures devvec beside Thrust and CUB
fn main() {}
