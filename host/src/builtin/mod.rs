//! The built-in algorithms' pipelines. `cargo xtask build` compiles each file here for the GPU on its own, into the
//! folder of its name under `kernels/`. Types that give the same bits share an instance, to keep those files small.

pub mod arrange;
pub mod by_key;
pub mod histogram;
pub mod memory;
pub mod merge;
pub mod radix;
pub mod reduce;
pub mod scan;
pub mod search;
pub mod select;
