use devvec::kernel::*;

fn tidy(x: SliceMut<u32>) {
    _ = x.sort_by_key(|&item| item); // error: would never run
}

#[pipeline]
pub fn both(x: SliceMut<u32>, y: SliceMut<u32>) -> impl Action {
    tidy(x);
    y.update(|item| item + 1)
}
