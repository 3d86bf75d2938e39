//! `#[kernel]`: makes a block kernel a pipeline whose only step is the kernel, and so gives it the same entries and launcher.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, FnArg, ItemFn, Pat, Result, ReturnType, Type, parse_quote};

use crate::instances::{self, Options};
use crate::parameter::variable;
use crate::pipeline::{self, WrapOperators};

/// The last word of a type's path.
fn name_of(written: &Type) -> Option<String> {
    match written {
        // A type that comes through a `macro_rules!` fragment is in an invisible group.
        Type::Group(group) => name_of(&group.elem),
        Type::Path(path) => Some(path.path.segments.last()?.ident.to_string()),
        _ => None,
    }
}

/// The constants of `kernels::block::Options`.
fn shape(options: &mut Options) -> Result<TokenStream> {
    let threads = match (options.threads.take(), &options.resident_blocks) {
        (None, None) => quote!(::core::option::Option::None),
        (None, Some(blocks)) => return Err(Error::new_spanned(blocks, "`resident_blocks` needs `threads` beside it")),
        (Some(threads), _) => {
            let sides = if let Expr::Tuple(sides) = &threads { Vec::from_iter(&sides.elems) } else { vec![&threads] };
            if !(1..=3).contains(&sides.len()) {
                return Err(Error::new_spanned(&threads, "a block has one to three dimensions"));
            }
            let ones = (sides.len()..3).map(|_| quote!(1));
            quote!(::core::option::Option::Some([#((#sides) as usize,)* #(#ones),*]))
        }
    };
    let blocks = options.resident_blocks.take().map_or(quote!(0), ToTokens::into_token_stream);
    Ok(quote! {
        const THREADS: ::core::option::Option<[usize; 3]> = #threads;
        const BLOCKS: u32 = (#blocks) as u32;
    })
}

pub fn expand(mut options: Options, mut function: ItemFn) -> Result<TokenStream> {
    let mut inputs = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(input) => Some(input),
        FnArg::Receiver(_) => None,
    });
    if inputs.next().is_none_or(|first| name_of(&first.ty).is_none_or(|name| name != "Block")) {
        return Err(Error::new_spanned(&function.sig, "a kernel's first parameter is a `Block`"));
    } else if matches!(function.sig.output, ReturnType::Type(..)) {
        return Err(Error::new_spanned(
            &function.sig.output,
            "a kernel returns nothing: store its results in a `SliceMut`",
        ));
    } else if function.sig.unsafety.is_some() || function.sig.asyncness.is_some() {
        return Err(Error::new_spanned(&function.sig, "a kernel is a plain `fn`, which may have `unsafe` blocks"));
    }

    let [grid, block, offsets] = ["grid", "block", "offsets"].map(variable);
    let private = quote!(::devvec::__private);
    let [mut parameters, mut rooms, mut layouts, mut arguments] = [const { Vec::new() }; 4];
    for (index, input) in inputs.enumerate() {
        let (name, written) = match &*input.pat {
            Pat::Ident(pattern) => (pattern.ident.clone(), &input.ty),
            _ => (variable(&format!("argument_{index}")), &input.ty),
        };
        let shared = quote!(<#written as #private::SharedParameter<'_>>);
        let len = match name_of(written).as_deref() {
            Some("SharedArray" | "SharedMatrix") => quote!(#shared::LEN),
            Some("SharedSlice") => {
                parameters.push(quote!(#name: usize));
                quote!(#name)
            }
            _ => {
                parameters.push(quote!(#name: #written));
                arguments.push(quote!(#name));
                continue;
            }
        };
        let (label, array) = (name.unraw().to_string(), rooms.len());
        rooms.push(quote!(#shared::room(#label, #len)));
        layouts.push(quote!(.and(#shared::LAYOUT)));
        arguments.push(quote!(#shared::at(#block, #offsets[#array], #len)));
    }

    let shape = shape(&mut options)?;
    let (name, attributes) = (function.sig.ident.clone(), std::mem::take(&mut function.attrs));
    let visibility = std::mem::replace(&mut function.vis, syn::Visibility::Inherited);
    function.sig.ident = format_ident!("__kernel");
    WrapOperators.visit_block_mut(&mut function.block);
    let generics = &function.sig.generics;
    let (declared, bounds, names) = (&generics.params, &generics.where_clause, instances::parameters(generics)?);
    let (types, arrays) = (generics.type_params().map(|generic| &generic.ident), rooms.len());
    options.is_kernel = true;
    pipeline::expand(
        &options,
        parse_quote! {
            #(#attributes)*
            #[allow(clippy::too_many_arguments)]
            #visibility fn #name<#declared>(#grid: ::devvec::Grid, #(#parameters),*) -> impl ::devvec::kernel::Action #bounds {
                #[inline(always)]
                #function
                struct __Options<#declared>(::core::marker::PhantomData<fn() -> (#(#types,)*)>) #bounds;
                impl<#declared> #private::Options for __Options<#(#names),*> #bounds {
                    #shape
                    const SHARED: #private::Fingerprint = #private::Fingerprint::of::<()>() #(#layouts)*;
                }
                unsafe {
                    #private::BlockKernel::<__Options<#(#names),*>, _, #arrays>::new(
                        #grid,
                        [#(#rooms),*],
                        #[inline(always)]
                        move |#block, #offsets| __kernel::<#(#names),*>(#block, #(#arguments),*),
                    )
                }
            }
        },
    )
}
