//! `derive(Element)`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Fields, Meta, Result, Token, parse_quote};

/// The `repr`s that give an enum's discriminants their type.
const INTEGERS: [&str; 12] = ["u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize"];

/// All that a type's `repr` attributes list.
pub fn reprs(item: &DeriveInput) -> Result<Vec<Meta>> {
    let mut reprs = Vec::new();
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        reprs.extend(attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    Ok(reprs)
}

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let reprs = reprs(&item)?;
    let named = |names: &[&str]| reprs.iter().map(Meta::path).find(|path| names.iter().any(|name| path.is_ident(name)));
    let is_empty = matches!(&item.data, Data::Struct(data) if data.fields.is_empty());
    let is_defined = is_empty || named(&["C", "transparent"]).or(named(&INTEGERS)).is_some();
    let undefined = (!is_defined).then(|| quote!(.undefined()));

    let layout = match &item.data {
        Data::Struct(data) => fields(&data.fields, |member| quote!(::core::mem::offset_of!(Self, #member))),
        // Stable Rust cannot ask for offsets in an enum. They follow from the `repr` and the fields, in one compiler.
        Data::Enum(data) => {
            let tag_type = named(&INTEGERS).map_or(quote!(isize), ToTokens::to_token_stream);
            let variants = data.variants.iter().map(|variant| {
                let name = variant.ident.to_string();
                let tags = variant.discriminant.iter().flat_map(|(_, tag)| {
                    let wide = quote!(::core::convert::identity::<#tag_type>(#tag) as u128);
                    [quote!(#wide as u64), quote!(((#wide) >> 64) as u64)]
                });
                let fields = fields(&variant.fields, |_| quote!(0));
                quote!(.name(#name) #(.number(#tags))* #fields)
            });
            let reprs = quote!(#(#reprs),*).to_string();
            quote!(.restricted::<Self>().name(#reprs) #(#variants)*)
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
            const LAYOUT: ::devvec::__private::Fingerprint = ::devvec::__private::Fingerprint::of::<Self>() #undefined #layout;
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
