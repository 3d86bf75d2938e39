//! What `use devvec::kernel::*` gives a pipeline's module.

pub use devvec_macros::{Argument, Element, HashKey, pipeline};

pub use crate::argument::Argument;
pub use crate::atomics::{Atomic, Atomics};
pub use crate::element::Element;
pub use crate::hash::KeyHasher;
pub use crate::hash::key::{HashKey, Hashing, OwnHash, ValueHash};
pub use crate::hash::map::{MapMut, MapView, SetMut, SetView};
pub use crate::indices::{Indices, Offsets, Segments};
pub use crate::items::{Bins, Groups, InPlace, Indexed, Items, Scans, Searches, Sorted};
pub use crate::kernels::group::aggregate::Aggregate;
pub use crate::kernels::radix::SortKey;
pub use crate::math::FloatMath;
pub use crate::matrix::{Matrix, MatrixMut};
pub use crate::number::{Arithmetic, Index, Integer, Number};
pub use crate::random::{Normal, Random, Uniform};
pub use crate::scalar::Scalar;
pub use crate::slice::{Slice, SliceMut};
pub use crate::source::{from_fn, range, repeat, zip};

/// The built-in operators. On the host, `devvec::op` takes this module's place.
pub mod op {
    pub use crate::op::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};
}

/// On the host, `devvec` has its own traits of these names, which also demand the program's host half.
#[cfg(target_arch = "nvptx64")]
#[allow(missing_docs)]
mod results {
    use crate::columns::{Absent, Present};
    use crate::program::Program;

    pub trait Action: Program<Value = ()> {}
    pub trait Reduction<T>: Program<Value = T> {}
    pub trait Collection<T>: Program<Items = (T,)> {}
    pub trait Collections<A, B, C = Absent, D = Absent, E = Absent, F = Absent, G = Absent, H = Absent>:
        Program<Items = <(A, B, C, D, E, F, G, H) as Present>::Items>
    where
        (A, B, C, D, E, F, G, H): Present,
    {
    }

    impl<P: Program<Value = ()>> Action for P {}
    impl<P: Program<Value = T>, T> Reduction<T> for P {}
    impl<P: Program<Items = (T,)>, T> Collection<T> for P {}
    impl<P, A, B, C, D, E, F, G, H> Collections<A, B, C, D, E, F, G, H> for P
    where
        (A, B, C, D, E, F, G, H): Present,
        P: Program<Items = <(A, B, C, D, E, F, G, H) as Present>::Items>,
    {
    }
}

#[cfg(target_arch = "nvptx64")]
pub use results::*;
