//! `derive(Element)`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Error, Fields, Result, parse_quote};

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let layout = match &item.data {
        Data::Struct(data) => fields(&data.fields, |member| quote!(::core::mem::offset_of!(Self, #member))),
        // Stable Rust cannot ask for offsets in an enum. They follow from the `repr` and the fields, in one compiler.
        Data::Enum(data) => {
            let reprs = item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
            let reprs = quote!(#(#reprs)*).to_string();
            let variants = data.variants.iter().map(|variant| {
                let name = variant.ident.to_string();
                let tag = variant.discriminant.iter().map(|(_, tag)| tag);
                let fields = fields(&variant.fields, |_| quote!(0));
                quote!(.name(#name) #(.number({ let tag: i128 = (#tag) as i128; tag as u64 }))* #fields)
            });
            quote!(.name(#reprs) #(#variants)*)
        }
        Data::Union(data) => return Err(Error::new(data.union_token.span, "a union cannot be an `Element`")),
    };
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::devvec::Element));
    }
    let (name, (parameters, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::devvec::Element for #name #arguments #bounds {
            const LAYOUT: ::devvec::__private::Fingerprint = ::devvec::__private::Fingerprint::of::<Self>() #layout;
        }
    })
}

/// Adds each field to the fingerprint, which also demands that its type is an element.
fn fields(fields: &Fields, offset: impl Fn(&syn::Member) -> TokenStream) -> TokenStream {
    let steps = fields.iter().zip(fields.members()).map(|(field, member)| {
        let (name, r#type, offset) = (member.to_token_stream().to_string(), &field.ty, offset(&member));
        quote!(.name(#name).field::<#r#type>(#offset))
    });
    steps.collect()
}
