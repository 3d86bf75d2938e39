//! `derive(HashKey)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Result, parse_quote};

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let trait_name = quote!(::devvec::kernel::HashKey);
    let method = match &item.data {
        Data::Struct(data) => {
            let members = data.fields.members();
            quote! {
                #[inline(always)]
                #[allow(unused_variables, unused_unsafe)]
                unsafe fn write_canonical(self, to: *mut Self) {
                    unsafe { #(#trait_name::write_canonical(self.#members, &raw mut (*to).#members);)* }
                }
            }
        }
        // Such an enum is only its discriminant, and so is written whole, unless an alignment has given it padding.
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) && !is_aligned(&item) => {
            quote!()
        }
        _ => {
            let advice = "only a struct, or an enum with no fields and no `align`, can derive `HashKey`: give other keys a \
                          hash and an equality with `keyed_by`";
            return Err(Error::new(item.ident.span(), advice));
        }
    };
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#trait_name));
    }
    let (name, (parameters, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters #trait_name for #name #arguments #bounds {
            #method
        }
    })
}

fn is_aligned(item: &DeriveInput) -> bool {
    crate::element::reprs(item).is_ok_and(|reprs| reprs.iter().any(|repr| repr.path().is_ident("align")))
}
