use devvec::kernel::*;

#[pipeline]
pub fn race(x: SliceMut<u32>) -> impl Action {
    let scan = x.inclusive_scan_in_place(|a, b| a + b);
    scan.program.source.rev().write_to(scan.slices) // error: is private
}
