//! `#[nvvm_internal]`: the attribute that `cuda_std`'s macros leave for Rust-CUDA's compiler.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Error, FnArg, Item, ItemFn, LitInt, Meta, Pat, Result, parse_quote};

use crate::parameter::SetLifetimes;

pub fn expand(option: &Meta, tokens: TokenStream) -> Result<TokenStream> {
    let name = option.path().to_token_stream().to_string();
    match (&*name, syn::parse2(tokens.clone())?) {
        ("kernel", Item::Fn(function)) => kernel(function),
        ("addrspace", Item::Static(item)) => match option.require_list()?.parse_args::<LitInt>()?.base10_parse()? {
            3 => {
                /// Keeps apart statics of one name. `devvec-build` moves them to shared memory by the start of their symbols.
                static STATICS: AtomicUsize = AtomicUsize::new(0);
                let symbol = format!("devvec_in_shared_{}_{}", STATICS.fetch_add(1, Relaxed), item.ident.unraw());
                Ok(quote!(#[unsafe(export_name = #symbol)] #item))
            }
            5 => Err(Error::new(item.ident.span(), "devvec does not support `#[address_space(local)]`: use a `let`")),
            // Global memory does for constants too.
            _ => Ok(tokens),
        },
        // These are `#[externally_visible]`, and the `extern` static behind `dynamic_shared_mem`, which has a symbol of its own.
        ("used" | "addrspace", _) => Ok(tokens),
        _ => Err(Error::new_spanned(option, format!("devvec does not support `nvvm_internal({name})`"))),
    }
}

/// The kernel as a plain function, and an entry that calls it. That takes one parameter with a header, as devvec's own entries do,
/// and so gets their gate, their place in graphs and their reports of a panic.
fn kernel(mut function: ItemFn) -> Result<TokenStream> {
    if let Some(generic) = function.sig.generics.type_params().next() {
        return Err(Error::new_spanned(generic, "a `cuda_std` kernel cannot be generic"));
    }
    function.attrs.retain(|attribute| !attribute.path().is_ident("no_mangle") && !attribute.path().is_ident("inline"));
    function.sig.abi = None;
    let (mut labels, mut types) = (Vec::new(), Vec::new());
    for (index, input) in function.sig.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else { return Err(Error::new_spanned(input, "a kernel takes no `self`")) };
        labels.push(match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.to_string(),
            _ => format!("argument_{index}"),
        });
        let mut written = (*input.ty).clone();
        SetLifetimes(parse_quote!('_), false).visit_type_mut(&mut written);
        types.push(written);
    }
    let name = &function.sig.ident;
    let (entry, signature) = (format!("{}__0_0_0", name.unraw()), format!("devvec_signature_{}", name.unraw()));
    let generics = Vec::from_iter((0..types.len()).map(|index| format_ident!("__T{index}")));
    let fields = (0..types.len()).map(syn::Index::from);
    Ok(quote! {
        #[inline(always)]
        #function

        const _: () = {
            use ::devvec::cuda_std::signature::{self as __signature, ByValue as _};

            #[repr(C)]
            struct __Arguments<#(#generics),*>(#(#generics),*);

            #[unsafe(export_name = #entry)]
            unsafe extern "ptx-kernel" fn __entry(__launch: ::devvec::__private::Launch<__Arguments<#(#types),*>>) {
                const { ::core::assert!(::core::mem::align_of::<(#(#types,)*)>() <= 16, "a kernel's parameter is aligned to at most 16 bytes") };
                ::devvec::machine::announce::<::devvec::cuda_std::Unbounded>();
                unsafe {
                    // Rust-CUDA's compiler fuses products and sums unless it is told not to.
                    ::core::arch::asm!("// devvec.fused", "// devvec.as_written", options(nostack, nomem));
                    #name(#(__signature::Parameter::<#types>::marked(__launch.arguments.#fields)),*)
                }
            }

            #[unsafe(export_name = #signature)]
            static __SIGNATURE: [u8; 8192] =
                __signature::Signature::EMPTY #(.parameter(#labels, __signature::Parameter::<#types>::PASSING))*.0;
        };
    })
}
