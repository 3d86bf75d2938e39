//! `derive(Argument)`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, Error, Result, parse_quote};

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        return Err(Error::new(item.ident.span(), "only a struct can derive `Argument`"));
    };
    if item.generics.lifetimes().next().is_none() {
        let advice = "a struct with no lifetime holds no slices: derive `Element` for it instead";
        return Err(Error::new(item.ident.span(), advice));
    }
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::devvec::Element));
    }
    let (name, host_name, private) = (&item.ident, format_ident!("Host{}", item.ident), quote!(::devvec::__private));
    let (members, types): (Vec<_>, Vec<_>) =
        data.fields.members().zip(data.fields.iter().map(|field| &field.ty)).unzip();
    let labels = members.iter().map(|member| member.to_token_stream().to_string());

    let mut host_fields = data.fields.clone();
    for field in &mut host_fields {
        let inner = &field.ty;
        field.ty = parse_quote!(::devvec::Host<#inner>);
        field.attrs.retain(|attribute| attribute.path().is_ident("doc"));
    }
    let (visibility, declared, (parameters, arguments, bounds)) =
        (&item.vis, &item.generics, item.generics.split_for_impl());
    let body = match host_fields {
        syn::Fields::Named(_) => quote!(#bounds #host_fields),
        _ => quote!(#host_fields #bounds;),
    };
    let summary = format!("What the caller of a pipeline passes for a [`{name}`].");

    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters #private::Argument for #name #arguments #bounds {
            type Kind = #private::Borrowed;
            const LAYOUT: #private::Fingerprint = {
                ::core::assert!(!::core::mem::needs_drop::<Self>(), "an argument of a pipeline cannot implement `Drop`");
                #private::Fingerprint::of::<Self>().undefined()
                    #(.name(#labels).number(::core::mem::offset_of!(Self, #members) as u64)
                        .and(<#types as #private::Argument>::LAYOUT))*
            };
            const INPUT_BYTES: usize = 0 #(+ <#types as #private::Argument>::INPUT_BYTES)*;

            #[inline(always)]
            fn blind(&mut self) {
                #(#private::Argument::blind(&mut self.#members);)*
            }

            #[inline(always)]
            fn set_count(&mut self, count: usize) {
                #(#private::Argument::set_count(&mut self.#members, count);)*
            }

            #[inline(always)]
            unsafe fn map_inputs(&mut self, same: &mut impl ::core::ops::FnMut(*const u8) -> *const u8) {
                #(unsafe { #private::Argument::map_inputs(&mut self.#members, same) };)*
            }

            #[inline(always)]
            fn has_shape(&self, shape: [usize; 2]) -> bool {
                true #(& #private::Argument::has_shape(&self.#members, shape))*
            }
        }

        #[cfg(not(target_arch = "nvptx64"))]
        #[doc = #summary]
        #visibility struct #host_name #declared #body

        #[cfg(not(target_arch = "nvptx64"))]
        #[automatically_derived]
        unsafe impl #parameters #private::Lend<#private::Borrowed> for #name #arguments #bounds {
            type Host = #host_name #arguments;

            fn device(host: &Self::Host) -> ::core::option::Option<&::devvec::Device> {
                ::core::option::Option::None #(.or(#private::device_of::<#types>(&host.#members)))*
            }

            fn lend(host: Self::Host, call: &#private::Call) -> ::devvec::Result<Self> {
                ::core::result::Result::Ok(Self { #(#members: #private::lend::<#types>(host.#members, call)?),* })
            }
        }
    })
}
