//! PTX from other compilers, on devvec's memory and stream.

mod common;

use common::*;
use devvec::Grid;
use devvec::prelude::*;
use devvec::ptx::{Arg, Module};

/// `unsafe fn last(items: &[u16], by: i8, out: *mut u16)`, with its parameters as Rust-CUDA's compiler has them.
const RUST_CUDA: &str = "
.version 7.1
.target sm_61
.address_size 64
\t// .globl\tlast
.visible .entry last(
\t.param .u64 last_param_0,
\t.param .u64 last_param_1,
\t.param .u8 last_param_2,
\t.param .u64 last_param_3
)
{
    .reg .b16 item, by;
    .reg .b64 items, len, out;
    ld.param.u64 items, [last_param_0];
    ld.param.u64 len, [last_param_1];
    ld.param.s8 by, [last_param_2];
    ld.param.u64 out, [last_param_3];
    mad.lo.u64 items, len, 2, items;
    ld.u16 item, [items+-2];
    add.s16 item, item, by;
    st.u16 [out], item;
    ret;
}";

const CUDA_C: &str = r#"
struct Affine { double scale; char offset; };

extern "C" __global__ void __launch_bounds__(512) reverse(float* items, Affine by) {
    extern __shared__ float tile[];
    __shared__ float first;
    unsigned own = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
    items += blockIdx.z * threads;
    tile[own] = items[own];
    if (own == 0) first = items[0];
    __syncthreads();
    items[own] = (tile[threads - 1 - own] - first) * by.scale + by.offset;
}

__global__ void mangled() {}
"#;

#[test]
fn loading_needs_a_gpu() {
    assert_fails(Module::load(&Device::cpu(), PTX), "needs a GPU");
}

#[test]
#[ignore = "needs a GPU"]
fn a_slice_is_an_address_and_a_length() -> Outcome {
    let device = Device::cuda(0)?;
    let (items, mut out) = (DeviceVec::sequence(&device, 100, 0u16, 10)?, DeviceVec::<u16>::zeros(&device, 1)?);
    for text in [RUST_CUDA.to_owned(), format!("\u{feff}{}\0", RUST_CUDA.replace('\n', "\r\n"))] {
        // The length of this one is still on the device.
        let (last, kept) = (Module::load(&device, &text)?.kernel("last")?, items.on_device().filter_range(..500)?);
        // SAFETY: neither slice is empty.
        unsafe { last.launch(Grid::new(1, 1), &[Arg::slice(&kept), Arg::value(-3i8), Arg::pointer_mut(&mut out)]) }?;
        assert_eq!(out.get(0)?, 487);
        out.fill(0)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_c_gets_structs_three_dimensions_and_shared_memory() -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Affine(f64, i8);

    let device = Device::cuda(0)?;
    let module = Module::load(&device, &cudarc::nvrtc::compile_ptx(CUDA_C)?.to_src())?;
    assert_fails(module.kernel("mangled"), "no entry `mangled`; it has `reverse`, `_Z7mangledv`");
    let (reverse, mut items) = (module.kernel("reverse")?, DeviceVec::sequence(&device, 3 * 200, 0f32, 1.0)?);
    // SAFETY: a launch that runs has an item and four bytes of shared memory for each thread.
    let mut launch =
        |grid| unsafe { reverse.launch(grid, &[Arg::pointer_mut(&mut items), Arg::value(Affine(2.0, 5))]) };
    let grid = Grid::new((1, 1, 3), (20, 10));
    assert_fails(launch(grid), "the dynamic shared memory of `reverse` is empty");
    assert_fails(launch(grid.with_shared_bytes(usize::MAX)), "bytes of shared memory");
    assert_fails(launch(Grid::new(1, 513).with_shared_bytes(4096)), "this kernel's limit of 512");
    launch(grid.with_shared_bytes(60_000))?;
    assert_eq!(items.to_vec()?, Vec::from_iter((0..600).map(|at| (2 * (199 - at % 200) + 5) as f32)));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn launches_keep_their_place_among_devvecs_calls() -> Outcome {
    let device = Device::cuda(0)?;
    let (add, mut x) = (Module::load(&device, PTX)?.kernel("slowly_add")?, DeviceVec::<u32>::zeros(&device, LEN)?);
    // SAFETY: there is an item for each thread.
    let add = |x: &mut DeviceVec<u32>| unsafe {
        add.launch(Grid::new(BLOCKS, THREADS), &[Arg::pointer_mut(x), Arg::value(2u32)])
    };
    let mut copy = x.try_clone()?;
    keep_busy(&device)?;
    x.fill(1)?;
    device.repeat(3, || copy.copy_from(&x).and_then(|()| add(&mut copy)).and_then(|()| x.copy_from(&copy)))?;
    assert_eq!(x.sum()?, 7 * LEN as u32);

    let stray = DeviceVec::filled(&device, LEN, u32::MAX)?;
    assert_fails(device.deferred(|| x.gather_into(&stray, &mut copy).and_then(|()| add(&mut x))), "out of bounds");
    assert_eq!(x.sum()?, 7 * LEN as u32);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn bad_ptx_and_bad_arguments_are_errors_that_say_why() -> Outcome {
    let device = Device::cuda(0)?;
    assert_fails(Module::load(&device, &PTX.replace("nanosleep", "nanonap")), "nanonap");
    assert_fails(Module::load(&device, ""), "cuModuleLoadDataEx");
    assert_fails(Module::load(&device, "a\0b"), "NUL at byte 1");
    let (add, mut x) = (Module::load(&device, PTX)?.kernel("slowly_add")?, DeviceVec::<u32>::zeros(&device, LEN)?);
    let mut elsewhere = DeviceVec::<u32>::zeros(&Device::cpu(), LEN)?;
    // SAFETY: none of these is launched.
    let launch = |grid, arguments: &[Arg]| unsafe { add.launch(grid, arguments) };
    let grid = Grid::new(BLOCKS, THREADS);
    assert_fails(
        launch(grid, &[Arg::pointer_mut(&mut x)]),
        "has 2 parameters, of [8, 4] bytes, but the arguments make 1",
    );
    assert_fails(launch(grid, &[Arg::slice_mut(&mut x), Arg::value(1u32)]), "the arguments make 3");
    assert_fails(
        launch(grid, &[Arg::pointer_mut(&mut x), Arg::value(1u64)]),
        "index 1 has 8 bytes, but its parameter of `slowly_add` has 4",
    );
    assert_fails(launch(grid, &[Arg::pointer_mut(&mut elsewhere), Arg::value(1u32)]), "two devices");
    assert_fails(
        launch(Grid::new(BLOCKS, 0), &[Arg::pointer_mut(&mut x), Arg::value(1u32)]),
        "a block of 0 threads is empty",
    );
    assert_eq!(x.sum()?, 0);
    Ok(())
}
