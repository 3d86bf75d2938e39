use cuda_std::prelude::*;

#[kernel]
pub unsafe fn add(a: &[f32], b: &[f32], sum: *mut f32) {
    let index = thread::index_1d() as usize;
    if index < a.len() {
        unsafe { *sum.add(index) = a[index] + b[index] };
    }
}
