use devvec::kernel::*;

#[pipeline]
pub fn digits(x: Slice<u32>) -> impl Reduction<usize> {
    x.map(|item| std::format!("{item}").len()).sum() // error: there is no `std` on the GPU
}
