use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
pub struct Cell(u32, u32);

#[pipeline]
pub fn first(cells: Slice<Cell>) -> impl Collection<Cell> {
    cells.distinct() // error: `Cell` cannot be a key
}
