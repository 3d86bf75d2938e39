use devvec::kernel::*;

#[pipeline]
pub fn race(x: SliceMut<u32>) -> impl Action {
    let update = x.update(|item| item + 1);
    update.source.rev().write_to(update.sink) // error: is private
}
