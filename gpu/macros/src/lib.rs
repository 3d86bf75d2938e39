//! The macros of [devvec](https://docs.rs/devvec). Use them through `devvec::kernel`.

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

mod argument;
mod element;
mod instances;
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

/// Implements `Element` for a `Copy` struct or enum whose fields are all elements.
#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    element::expand(parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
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

/// Where this crate's sources are, which a macro crate can export in no other way.
#[doc(hidden)]
#[proc_macro]
pub fn source_dir(_: TokenStream) -> TokenStream {
    proc_macro::TokenTree::from(proc_macro::Literal::string(env!("CARGO_MANIFEST_DIR"))).into()
}
