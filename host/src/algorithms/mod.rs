//! The algorithms, with a folder for each family. The files in those have the same jobs throughout:
//!
//! | File | Job |
//! |---|---|
//! | `methods.rs` | The public methods of [`DeviceSlice`](crate::DeviceSlice) |
//! | `shipped.rs` | The pipelines behind them. `cargo xtask build` compiles this file for the GPU by itself, into the family's folder under `kernels/`. Types that give the same bits share an instance, to keep that small |
//! | `plan.rs` | The host half of the family's programs in `devvec_gpu::kernels`: the launch plan, and the CPU form |
//! | `cpu.rs` | The CPU form, where that is long, or where a method calls it directly since it needs the items' type |

mod arrange;
mod bins;
mod block;
mod by_key;
mod compact;
mod copy;
mod fill;
mod group;
mod hash_map;
mod histogram;
mod join;
mod map;
mod matrix;
mod merge;
mod merge_sort;
mod on_device;
mod ordering;
mod radix;
mod ranked;
mod reduce;
mod repeat;
mod scan;
mod search;
mod segmented;
mod segmented_sort;
mod tables;
mod tiles;
mod units;

pub use arrange::indices::DeviceIndices;
pub use hash_map::map::{DeviceMap, DeviceSet};
pub use matrix::view::{MatrixView, MatrixViewMut};
pub use on_device::OnDevice;
pub use repeat::methods::Flag;
pub use segmented::segments::DeviceSegments;
