//! Histograms.

use devvec::__gpu::kernels::histogram::{ByEdges, Histogram};
use devvec::__gpu::number::Primitive;
use devvec::__gpu::order::Order;
use devvec::__gpu::pending::Pending;
use devvec::__gpu::search::partition_point;
use devvec::kernel::*;

mod exact_bins;
mod float_bins;

pub use float_bins::FloatBins;

/// Stands for no bin.
const OUTSIDE: usize = usize::MAX;

/// Even bins over integers: the bin of `first + distance` is `distance * bins / (last + 1)`, rounded down.
///
/// The ratio is fixed-point, rounded up, with at least twice the bits of a distance. Its error over a whole distance is
/// then below `1 / (last + 1)`, which is too little to reach the next bin, so the result is exact.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct IntegerBins<B> {
    pub first: B,
    /// The greatest distance that counts.
    pub last: B,
    pub whole: u64,
    /// High word, then low. The low one is zero for types of up to 32 bits.
    pub fraction: [u64; 2],
}

impl<B: Integer> IntegerBins<B> {
    #[inline(always)]
    pub fn bin(self, sample: B) -> Option<usize> {
        let distance = sample.minus(self.first);
        let times = |factor: u64| u128::from(u64::convert(distance)) * u128::from(factor);
        let carry = if size_of::<B>() == 8 { times(self.fraction[1]) >> 64 } else { 0 };
        let bin = (times(self.whole) as usize).wrapping_add(((times(self.fraction[0]) + carry) >> 64) as usize);
        (distance <= self.last).then_some(bin)
    }
}

#[pipeline(shipped = "histogram")]
pub fn even_bytes(samples: Slice<u8>, scale: IntegerBins<u8>, bins: usize) -> impl Collection<u64> {
    Histogram {
        source: samples.map(usize::from),
        slots: 256,
        bins,
        bin_of: move |slot| scale.bin(slot as u8).unwrap_or(OUTSIDE),
        pending: Pending::here(),
    }
}

#[pipeline(shipped = "histogram", B = [u16, u32, u64])]
pub fn even_integers<B: Integer>(samples: Slice<B>, scale: IntegerBins<B>, bins: usize) -> impl Collection<u64> {
    samples.filter_map(move |sample| scale.bin(sample)).histogram(bins)
}

#[pipeline(shipped = "histogram", T = [f32, f64])]
pub fn even_floats<T: FloatMath>(samples: Slice<T>, scale: FloatBins<T>, bins: usize) -> impl Collection<u64> {
    samples.filter_map(move |sample| scale.bin(sample)).histogram(bins)
}

#[pipeline(shipped = "histogram")]
pub fn bytes_by_edges(samples: Slice<u8>, edges: Slice<u8>, order: Order<u8>) -> impl Collection<u64> {
    let key = move |byte| order.key(byte);
    let up_to = move |byte| partition_point(0..edges.len(), |index| edges.get(index).map(key) <= Some(key(byte)));
    Histogram {
        source: samples.map(usize::from),
        slots: 256,
        bins: edges.len().saturating_sub(1),
        bin_of: move |slot| up_to(slot as u8).wrapping_sub(1),
        pending: Pending::here(),
    }
}

#[pipeline(shipped = "histogram", B = [u16, u32, u64])]
pub fn by_edges<B: Integer>(samples: Slice<B>, edges: Slice<B>, order: Order<B>) -> impl Collection<u64> {
    ByEdges { samples, edges, order }
}
