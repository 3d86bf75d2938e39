use devvec::kernel::*;

#[pipeline]
pub fn mix(from: Slice<u32>, salt: u32, to: SliceMut<u32>) -> impl Action {
    let mixed =
        move |index: usize| (from[index] ^ from[(index + 1) % from.len()] >> 3).wrapping_mul(0x9e37_79b1) ^ salt;
    from_fn(from.len(), mixed).write_to(to)
}

#[pipeline]
pub fn count_up(count: SliceMut<u32>, forbidden: u32) -> impl Action {
    count.update(move |before| if before == forbidden { panic!() } else { before + 1 })
}

#[pipeline]
pub fn has_reached(count: Scalar<u32>, wanted: u32, flag: SliceMut<bool>) -> impl Action {
    flag.update(move |_| count.get() == wanted)
}

#[pipeline]
pub fn evens(x: Slice<u32>) -> impl Collection<u32> {
    x.filter(|a| a.is_multiple_of(2)).collect()
}
