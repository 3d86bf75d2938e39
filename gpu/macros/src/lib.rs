//! The macros of [devvec](https://docs.rs/devvec). Use them through `devvec::kernel`.

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

mod argument;
mod element;
mod hash_key;
mod instances;
mod kernel;
mod nvvm;
mod origin;
mod parameter;
mod pipeline;

/// Makes a function a GPU kernel, and gives the host a safe launcher of the same name.
///
/// The body describes the work (sources, adaptors, one terminal step) and does none of it. Only the step that it returns
/// is run, so a body that drops a step does not compile.
///
/// | The function has | The launcher has |
/// |---|---|
/// | a `Slice<T>` parameter | `&DeviceSlice<T>`, which a vector or a view coerces to |
/// | a `Scalar<T>` parameter | `&DeviceSlice<T>` of one item |
/// | a `SliceMut<T>` parameter | `&mut DeviceSlice<T>` |
/// | an `Atomics<T>` parameter | `&mut DeviceSlice<T>` |
/// | a `Matrix<T>` or `MatrixMut<T>` parameter | `MatrixView<T>` or `MatrixViewMut<T>` |
/// | an `Indices` or `Segments` parameter | `&DeviceIndices` or `&DeviceSegments` |
/// | a `MapView<K, V>` or `MapMut<K, V>` parameter | `&DeviceMap<K, V>` or `&mut DeviceMap<K, V>`; so too `SetView<K>`, `SetMut<K>` |
/// | a parameter such as `Columns<'_>`, which derives [`Argument`] | `HostColumns` |
/// | an `Element` parameter | the same |
/// | only `Element` parameters | a first parameter `&Device` |
/// | `-> impl Action` | `-> Result<()>` |
/// | `-> impl Reduction<T>` | `-> Result<T>` |
/// | `-> impl Collection<T>` | `-> Result<DeviceVec<T>>` |
/// | `-> impl Collections<A, B>`, with up to eight types | `-> Result<(DeviceVec<A>, DeviceVec<B>)>` |
///
/// A generic pipeline lists the types to compile it for: `#[pipeline(T = [f32, f64])]`. Several lists give every
/// combination, and `(T, U) = [(u8, u32), (f32, f64)]` gives only those named.
///
/// Float arithmetic is Rust's own, unless the pipeline asks for speed on a GPU. `#[pipeline(fused)]` lets `a * b + c` round
/// once. `#[pipeline(approximate)]` takes the hardware's estimates for `f32` division, `sqrt`, `exp`, `ln`, `sin` and their
/// kin. The two can be combined, and both cover the functions that the pipeline calls.
#[proc_macro_attribute]
pub fn pipeline(options: TokenStream, function: TokenStream) -> TokenStream {
    let (options, function) = (parse_macro_input!(options), parse_macro_input!(function));
    pipeline::expand(&options, function).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a function a block kernel, which every thread of a grid runs, and gives the host a safe launcher of the same name.
///
/// Its first parameter is a `Block`, in whose place the launcher takes a `Grid`. It returns nothing, and the launcher a `Result<()>`.
///
/// | The function has | The launcher has |
/// |---|---|
/// | a parameter that a [`macro@pipeline`] can have | what a pipeline's launcher has for it |
/// | a `SharedArray<T, N>` or `SharedMatrix<T, ROWS, COLUMNS>` parameter | nothing |
/// | a `SharedSlice<T>` parameter | its length |
/// | no parameter that borrows device memory | a first parameter `&Device` |
///
/// It takes a pipeline's options, and two more:
///
/// - `threads = 256` or `threads = (32, 8)` fixes the size of a block, and a launch with another is an error. The compiler can then
///   unroll the collective operations, drop checks of indices that come from a thread's place, and fit the registers to the block.
/// - `resident_blocks = 4`, beside `threads`, keeps the registers few enough for so many blocks to share a multiprocessor.
///
/// ```ignore
/// #[kernel(threads = 256)]
/// pub fn tile_sums(block: Block, items: Slice<f32>, sums: SliceMut<f32>) {
///     let tile = block.block_idx().x;
///     let own: [f32; 4] = block.load_tile(items, tile * 1024, 0.0);
///     let sum = block.reduce_tile(own, op::Sum);
///     if block.rank() == 0 {
///         sums.store(tile, sum);
///     }
/// }
///
/// // On the host:
/// kernels::tile_sums(Grid::new(items.len().div_ceil(1024), 256), &items, &mut sums)?;
/// ```
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let (options, function) = (parse_macro_input!(options), parse_macro_input!(function));
    kernel::expand(options, function).unwrap_or_else(Error::into_compile_error).into()
}

/// Implements `Element` for a `Copy` struct or enum whose fields are all elements.
#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    element::expand(parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets an element be the key of a group or of a map: a struct whose fields are all keys, or an enum with no fields.
///
/// Two keys are equal if all their fields are, whatever the type's own `PartialEq` says.
#[proc_macro_derive(HashKey)]
pub fn hash_key(item: TokenStream) -> TokenStream {
    hash_key::expand(parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets a struct of slices, other views and elements be one parameter of a pipeline, where its lifetime is written `'_`.
///
/// The host gets a second struct, whose name starts with `Host`, and whose fields are what a launcher would take for each.
///
/// ```ignore
/// #[derive(Argument)]
/// pub struct Columns<'a> {
///     pub price: Slice<'a, f32>,
///     pub count: Slice<'a, f32>,
/// }
///
/// #[pipeline]
/// pub fn revenue(sales: Columns<'_>) -> impl Reduction<f32> {
///     sales.price.zip(sales.count).map(|(price, count)| price * count).sum()
/// }
///
/// // On the host:
/// let total = kernels::revenue(kernels::HostColumns { price: &price, count: &count })?;
/// ```
#[proc_macro_derive(Argument)]
pub fn argument(item: TokenStream) -> TokenStream {
    argument::expand(parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}

/// Stands in for the attribute of Rust-CUDA's compiler.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn nvvm_internal(option: TokenStream, item: TokenStream) -> TokenStream {
    nvvm::expand(&parse_macro_input!(option), item.into()).unwrap_or_else(Error::into_compile_error).into()
}

/// Where this crate's sources are, which a macro crate can export in no other way.
#[doc(hidden)]
#[proc_macro]
pub fn source_dir(_: TokenStream) -> TokenStream {
    proc_macro::TokenTree::from(proc_macro::Literal::string(env!("CARGO_MANIFEST_DIR"))).into()
}
