//! Pipelines: your own types and closures, fused into one kernel.
//!
//! They go in one module, which starts with `use devvec::kernel::*`, and which `build.rs` also compiles for the GPU by
//! calling `devvec_build::compile("src/kernels.rs")`. See [`macro@pipeline`] for a function's signature.
//!
//! A body starts from a [`Slice`], [`range`], [`repeat`], [`from_fn`], [`zip`] or [`Random`], and chains the steps of
//! [`Items`], [`Indexed`], [`Scans`], [`Searches`], [`Sorted`], [`Bins`] and [`Groups`]. The steps that work in place are on
//! [`SliceMut`], and for several at once on [`InPlace`]. Those for matrices are on [`Matrix`] and [`MatrixMut`]. A [`Scalar`] brings
//! in a value that is on the device.
//!
//! # The types in the steps' signatures
//! They cannot be named, and are no part of the interface: write `impl Trait`. `Self::Item` is the type of the items,
//! which a bound gives as in `impl Indexed<Item = f32>`. Where a page shows only `impl Items` or `impl Indexed`, the
//! step's description says what the items are.
//!
//! | Shown as | Is a | `.write_to(..)` makes it |
//! |---|---|---|
//! | `Map` | [`Items`], and [`Indexed`] if its input is | |
//! | `Plain`, `Zip` | [`Indexed`] | |
//! | `Reduce` | [`Reduction`] | An [`Action`] that fills a slice of one item |
//! | `Find` | [`Reduction`] | |
//! | `Collect` | [`Collection`], or [`Collections`] from `unzip` | |
//! | `Uncounted` | What the step before its `.on_device()` is, with the length left on the device | |
//! | `Scan`, `Segmented`, `Histogram`, `ReduceBins`, `ReduceAxis` | [`Collection`], with a `.map(..)` for its results | An [`Action`] that fills a slice |
//! | `Then` | [`Collection`], or [`Collections`] after `.unzip()` | What it made the step before the `map` |
//! | `Table` | Lazy matrix, with `map`, `reduce_rows` and `reduce_columns` | |
//! | `Merge` | [`Collection`], or [`Collections`] after `.unzip()` | For `merge_by`, an [`Action`] that fills a slice or a pair of them. For a set operation, a [`Reduction`] to the number written |
//! | `Partition`, `ReduceByKey` | [`Collections`] | A [`Reduction`] to the number written to the first of two slices |
//! | `GroupBy` | [`Collections`] of keys and totals, with a `.map(..)` for those and `.combine_into(..)` | |
//! | `Keyed` | [`Groups`] | |
//! | `Write`, `ForEach`, `FillWith`, `Scatter`, `SortByKey`, `MergeSort`, `To<_, _, ()>` | [`Action`] | |
//! | `To<_, _, usize>`, `CombineInto` | [`Reduction`] to a `usize` | |

use devvec_gpu::columns::{Absent, Present};
pub use devvec_gpu::kernel::*;

use crate::call::{Execute, Produce};
pub use crate::op;

/// What a pipeline returns if it only writes to its slices. This trait is sealed.
pub trait Action: Execute<Value = ()> {}

/// What a pipeline returns if its call gives a `T` on the host. This trait is sealed.
pub trait Reduction<T>: Execute<Value = T> {}

/// What a pipeline returns if its call gives a new vector. This trait is sealed.
pub trait Collection<T>: Produce<Items = (T,)> {}

/// What a pipeline returns if its call gives two to eight new vectors. This trait is sealed.
pub trait Collections<A, B, C = Absent, D = Absent, E = Absent, F = Absent, G = Absent, H = Absent>:
    Produce<Items = <(A, B, C, D, E, F, G, H) as Present>::Items>
where
    (A, B, C, D, E, F, G, H): Present,
{
}

impl<P: Execute<Value = ()>> Action for P {}
impl<P: Execute<Value = T>, T> Reduction<T> for P {}
impl<P: Produce<Items = (T,)>, T> Collection<T> for P {}
impl<P, A, B, C, D, E, F, G, H> Collections<A, B, C, D, E, F, G, H> for P
where
    (A, B, C, D, E, F, G, H): Present,
    P: Produce<Items = <(A, B, C, D, E, F, G, H) as Present>::Items>,
{
}
