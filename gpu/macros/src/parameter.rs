//! A pipeline's parameters, as its body and its launcher have them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Error, FnArg, GenericArgument, Ident, Lifetime, Pat, PathArguments, PathSegment, Result, Type, parse_quote};

/// The types that may leave their lifetime out, with the number of their type arguments. A user's element may have the
/// name of any but the slices, and then stands for itself.
const ELIDED: [(&str, usize, Kind); 14] = [
    ("Slice", 1, Kind::Borrowed),
    ("SliceMut", 1, Kind::Borrowed),
    ("Atomics", 1, Kind::Either),
    ("Scalar", 1, Kind::Either),
    ("Matrix", 1, Kind::Either),
    ("MatrixMut", 1, Kind::Either),
    ("Indices", 0, Kind::Either),
    ("Segments", 0, Kind::Either),
    ("MapView", 2, Kind::Either),
    ("MapView", 3, Kind::Either),
    ("MapMut", 2, Kind::Either),
    ("MapMut", 3, Kind::Either),
    ("SetView", 1, Kind::Either),
    ("SetMut", 1, Kind::Either),
];

/// What a parameter's spelling says of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Element,
    /// It has a lifetime, so it borrows device memory and has a host form.
    Borrowed,
    /// Only the compiler can tell.
    Either,
}

pub struct Parameter {
    pub name: Ident,
    pub kind: Kind,
    written: Type,
}

/// A variable of the generated code, which no name of the user's can clash with.
pub fn variable(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

pub fn type_arguments(segment: &PathSegment) -> Vec<GenericArgument> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return Vec::new() };
    arguments.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_))).cloned().collect()
}

/// Replaces every lifetime but `'static`, and notes whether there was one.
pub struct SetLifetimes(pub Lifetime, pub bool);

impl VisitMut for SetLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            (*lifetime, self.1) = (self.0.clone(), true);
        }
    }
}

impl Parameter {
    /// Reads a parameter, and gives what it borrows the lifetime of the call, so that the body cannot keep that.
    pub fn new(index: usize, input: &mut FnArg) -> Result<Self> {
        let FnArg::Typed(input) = input else { return Err(Error::new_spanned(input, "a pipeline takes no `self`")) };
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => variable(&format!("argument_{index}")),
        };
        let (mut written, mut kind) = ((*input.ty).clone(), Kind::Element);
        // A type that comes through a `macro_rules!` fragment is in an invisible group.
        while let Type::Group(group) = written {
            written = *group.elem;
        }
        if let Type::Path(path) = &mut written
            && let Some(segment) = path.path.segments.last_mut()
        {
            let mut lifetimes = SetLifetimes(parse_quote!('_), false);
            lifetimes.visit_path_segment_mut(segment);
            let arguments = type_arguments(segment);
            let elided = ELIDED.iter().find(|(name, count, _)| segment.ident == name && arguments.len() == *count);
            kind = if lifetimes.1 { Kind::Borrowed } else { elided.map_or(kind, |elided| elided.2) };
            if kind == Kind::Borrowed && !lifetimes.1 {
                segment.arguments = PathArguments::AngleBracketed(parse_quote!(<'_, #(#arguments),*>));
            }
        }
        let parameter = Self { name, kind, written };
        *input.ty = parameter.inner(parse_quote!('call));
        Ok(parameter)
    }

    /// Its type in the body, borrowing for this lifetime.
    pub fn inner(&self, lifetime: Lifetime) -> Type {
        let mut written = self.written.clone();
        match self.kind {
            Kind::Element => written,
            Kind::Borrowed => {
                SetLifetimes(lifetime, false).visit_type_mut(&mut written);
                written
            }
            Kind::Either => parse_quote!(<fn(#written) as ::devvec::__private::Elided<#lifetime>>::Full),
        }
    }

    /// Its type in the launcher.
    pub fn outer(&self) -> TokenStream {
        let inner = self.inner(parse_quote!('_));
        if self.kind == Kind::Element { inner.to_token_stream() } else { quote!(::devvec::Host<#inner>) }
    }
}
