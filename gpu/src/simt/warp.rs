//! A warp. In a user's kernel, the last one of a block may lack lanes.

use core::fmt;
use core::marker::PhantomData;
use core::panic::Location;

use super::block::Origin;
use super::group::{Group, Team, tag};
use crate::collective;
use crate::element::Element;
use crate::fault;
use crate::machine::{self, LANES, Lane, Shared};
use crate::op::BinaryOp;
use crate::seal::Sealed;

/// A thread's handle on its warp, from [`Block::warp`](super::Block::warp). Its threads are its *lanes*: 32, or fewer in the last warp
/// of a block. Every lane must make each call, but other warps need not. [`Group`] has more of what they do together.
#[derive(Clone, Copy)]
pub struct Warp<'a> {
    lane: u32,
    lanes: u32,
    scratch: u32,
    origin: Origin,
    thread: PhantomData<&'a *const ()>,
}

impl fmt::Debug for Warp<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Warp").field("rank", &self.lane).field("size", &self.lanes).finish()
    }
}

impl Warp<'_> {
    /// # Safety
    /// This thread is that lane of so many, and the warp's scratch starts at this offset.
    #[inline(always)]
    pub(super) unsafe fn new(lane: u32, lanes: u32, scratch: u32, origin: Origin) -> Self {
        Self { lane, lanes, scratch, origin, thread: PhantomData }
    }

    /// Faults unless these are all the lanes.
    #[inline(always)]
    #[track_caller]
    fn expect(self, present: u32) {
        machine::expect_together(present, u32::MAX >> (LANES - self.lanes), Location::caller());
    }

    /// Faults unless every lane is here. Where some bits are no `T`, they must also all be about to shuffle one.
    #[inline(always)]
    #[track_caller]
    fn meet<T: Element>(self) {
        if self.origin == Origin::BuiltIn {
            return;
        }
        let is_restricted = T::LAYOUT.indivisible > 0;
        self.expect(if is_restricted {
            machine::agreeing(const { tag::<T>("shuffle") })
        } else {
            machine::bare_ballot(true)
        });
    }

    /// A further shuffle of an operation that has met. A lane may have panicked since, in an operator, but the call has then failed.
    ///
    /// # Safety
    /// The warp has the lane that is read, or any bits are a valid `T`.
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn exchange<T: Element>(self, value: T, from: Lane) -> T {
        if T::LAYOUT.indivisible > 0 {
            self.meet::<T>();
        }
        // SAFETY: any bits will do, or every lane has just been seen to make this call.
        unsafe { machine::bare_shuffle(value, from) }
    }

    /// # Safety
    /// As for [`Self::exchange`].
    #[inline(always)]
    #[track_caller]
    unsafe fn shuffle_from<T: Element>(self, value: T, from: Lane) -> T {
        self.meet::<T>();
        // SAFETY: every lane has just been seen to make this call, or any bits will do.
        unsafe { machine::bare_shuffle(value, from) }
    }

    /// Gives each lane the values up to and including its own, combined in order.
    #[inline(always)]
    #[track_caller]
    pub(super) fn scan<T: Element>(self, value: T, op: &impl BinaryOp<T>) -> T {
        self.meet::<T>();
        // SAFETY: a scan reads only earlier lanes.
        collective::warp::scan_by(value, op, |value, from| unsafe { self.exchange(value, from) })
    }

    /// [`Self::scan`] among the first so many lanes. The others keep their values.
    ///
    /// # Safety
    /// The lanes have met, and give the same number.
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn scan_first<T: Element>(self, lanes: u32, mut value: T, op: &impl BinaryOp<T>) -> T {
        for step in 0..LANES.ilog2() {
            if 1 << step < lanes {
                // SAFETY: the warp has every earlier lane.
                let earlier = unsafe { self.exchange(value, Lane::Before(1 << step)) };
                if (1 << step..lanes).contains(&self.lane) {
                    value = op.apply(earlier, value);
                }
            }
        }
        value
    }

    /// One bit for each lane that says yes, with lane 0 in the lowest.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, yes: bool) -> u32 {
        self.meet::<()>();
        machine::bare_ballot(yes)
    }

    /// The value of the lane of this rank, which each lane chooses for itself. A rank out of range makes the call an error.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Element>(self, value: T, rank: usize) -> T {
        fault::check_index(rank, self.size(), Location::caller());
        // SAFETY: the lane has just been checked.
        unsafe { self.shuffle_from(value, Lane::At(rank as u32)) }
    }

    /// The value of the lane so many before this one, or its own where there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_up<T: Element>(self, value: T, distance: usize) -> T {
        let distance = if distance < LANES as usize { distance as u32 } else { 0 };
        // SAFETY: the warp has every earlier lane.
        unsafe { self.shuffle_from(value, Lane::Before(distance)) }
    }

    /// The value of the lane so many after this one, or its own where there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_down<T: Element>(self, value: T, distance: usize) -> T {
        // In a whole warp, the instruction itself stops at the end.
        let reach = if self.lanes == LANES { LANES } else { self.lanes - self.lane };
        let distance = if distance < reach as usize { distance as u32 } else { 0 };
        // SAFETY: the lane that is read is in the warp.
        unsafe { self.shuffle_from(value, Lane::After(distance)) }
    }

    /// The value of the lane whose rank differs from this one's in these bits, or its own where there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_xor<T: Element>(self, value: T, bits: usize) -> T {
        let other = self.rank() ^ bits;
        // SAFETY: the lane that is read is in the warp.
        unsafe { self.shuffle_from(value, Lane::At(if other < self.size() { other as u32 } else { self.lane })) }
    }
}

impl Sealed for Warp<'_> {}

impl Group for Warp<'_> {
    #[inline(always)]
    fn rank(self) -> usize {
        self.lane as usize
    }

    #[inline(always)]
    fn size(self) -> usize {
        self.lanes as usize
    }

    #[inline(always)]
    fn barrier(self) {
        self.meet::<()>();
        machine::bare_warp_barrier();
    }

    #[inline(always)]
    fn count(self, yes: bool) -> usize {
        self.ballot(yes).count_ones() as usize
    }

    #[inline(always)]
    fn broadcast<T: Element>(self, value: T, rank: usize) -> T {
        self.shuffle(value, rank)
    }
}

impl Team for Warp<'_> {
    #[inline(always)]
    fn own_warp(&self) -> Warp<'_> {
        *self
    }

    #[inline(always)]
    fn scratch<Own: Copy>(self) -> Shared<Own> {
        machine::announce_scratch::<[Own; LANES as usize], true>();
        Shared::at(self.scratch)
    }

    #[inline(always)]
    fn publish(self, tag: u32, write: impl FnOnce()) {
        self.expect(machine::agreeing(tag));
        machine::bare_warp_barrier();
        write();
        machine::bare_warp_barrier();
    }

    #[inline(always)]
    fn total<T: Element>(self, value: T, _: usize, op: &impl BinaryOp<T>) -> T {
        self.across_warps(self.scan(value, op), op).1
    }

    #[inline(always)]
    fn across_warps<T: Element>(self, through: T, _: &impl BinaryOp<T>) -> (Option<T>, T) {
        // SAFETY: that is the last lane.
        (None, unsafe { self.exchange(through, Lane::At(self.lanes - 1)) })
    }
}
