use devvec::kernel::*;

/// The line at which [`look_up`] can fault.
#[allow(dead_code)]
pub const LOOK_UP_LINE: u32 = line!() + 4;

#[pipeline]
pub fn look_up(table: Slice<u32>, indices: Slice<u32>, output: SliceMut<u32>) -> impl Action {
    indices.map(move |index| table[index as usize]).write_to(output)
}

/// Has no valid value whose bytes are all zeros, or all the emulator's poison.
#[derive(Clone, Copy, Debug, Element, PartialEq)]
#[repr(u8)]
pub enum Parity {
    Even = 1,
    Odd = 2,
}

#[pipeline]
pub fn parities(items: Slice<u32>, forbidden: u32) -> impl Collection<Parity> {
    let parity = move |item: u32| {
        assert!(item != forbidden);
        if item.is_multiple_of(2) { Parity::Even } else { Parity::Odd }
    };
    items.map(parity).collect()
}

#[pipeline]
pub fn count_odd(items: Slice<Parity>) -> impl Reduction<usize> {
    items.filter(|&item| item == Parity::Odd).count()
}

#[pipeline]
pub fn checked_sums(items: Slice<u32>, forbidden: u32, output: SliceMut<u32>) -> impl Action {
    let checked = move |item: u32| if item == forbidden { panic!() } else { item };
    items.map(checked).inclusive_scan(op::Sum).write_to(output)
}

/// Panics where it compares the two items, which the tiles' own sorts never do if they start far apart.
#[pipeline]
pub fn fussy_sort(items: SliceMut<u32>, pair: [u32; 2]) -> impl Action {
    items.sort_by(move |a, b| {
        assert!([*a.min(b), *a.max(b)] != pair);
        a.cmp(b)
    })
}

#[pipeline]
pub fn sort_segments_falling(items: SliceMut<u32>, offsets: Slice<u32>) -> impl Action {
    items.sort_segments_by(offsets, |a, b| b.cmp(a))
}

/// As many bytes of arguments as a pipeline can have.
#[pipeline]
pub fn from_table(table: [u8; 3928], output: SliceMut<u8>) -> impl Action {
    output.update(move |item| table[15 * item as usize + 102])
}
