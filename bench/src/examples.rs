//! The worked examples' own code, so that the programs that are timed are the ones that users read.
#![allow(missing_docs)]

#[path = "../../examples/src/bin/breadth_first_search"]
pub mod breadth_first_search {
    pub mod kernels;
    pub mod search;
}

#[path = "../../examples/src/bin/conjugate_gradient"]
pub mod conjugate_gradient {
    pub mod kernels;
    pub mod solver;
}

#[path = "../../examples/src/bin/tpch_q3"]
pub mod tpch_q3 {
    pub mod kernels;
    pub mod query;
}

pub mod cuda_std {
    devvec::include_cuda_std!("../examples/cuda_std/src/cuda_kernels.rs");
}

#[path = "../../examples/src/bin/heat/kernels.rs"]
pub mod heat;
#[path = "../../examples/src/bin/k_means/kernels.rs"]
pub mod k_means;
#[path = "../../examples/src/bin/tiles/kernels.rs"]
pub mod tiles;
#[path = "../../examples/src/bin/tpch_q1/kernels.rs"]
pub mod tpch_q1;
