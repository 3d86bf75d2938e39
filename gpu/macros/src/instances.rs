//! The options of `#[pipeline(..)]` and `#[kernel(..)]`: the generic arguments to compile for, the float arithmetic, and a block's size.

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{
    Error, Expr, GenericArgument, GenericParam, Generics, Ident, LitStr, Result, Token, bracketed, parenthesized, token,
};

/// `T = [A, B]`, or `(T, U) = [(A, B), (C, D)]`.
struct List {
    parameters: Vec<Ident>,
    rows: Vec<Vec<GenericArgument>>,
}

#[derive(Default)]
pub struct Options {
    /// `shipped = "family"` marks one of devvec's own pipelines, whose kernels are committed in that folder.
    pub shipped: Option<LitStr>,
    /// Which of `fused` and `approximate` are named.
    pub floats: Vec<Ident>,
    /// The sides of a kernel's block.
    pub threads: Option<Expr>,
    pub resident_blocks: Option<Expr>,
    /// Whether the function is what `#[kernel]` has made of the user's.
    pub is_kernel: bool,
    lists: Vec<List>,
}

fn tuple<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    let inside;
    parenthesized!(inside in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&inside)?.into_iter().collect())
}

fn single<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    Ok(vec![input.parse()?])
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let (is_tuple, span) = (input.peek(token::Paren), input.span());
            let parameters: Vec<Ident> = if is_tuple { tuple(input)? } else { single(input)? };
            if input.parse::<Option<Token![=]>>()?.is_none() {
                if parameters != ["fused"] && parameters != ["approximate"] {
                    let expected = "expected `fused`, `approximate`, or a list of types such as `T = [f32, f64]`";
                    return Err(Error::new(span, expected));
                }
                options.floats.extend(parameters);
            } else if parameters == ["shipped"] {
                options.shipped = Some(input.parse()?);
            } else if parameters == ["threads"] {
                options.threads = Some(input.parse()?);
            } else if parameters == ["resident_blocks"] {
                options.resident_blocks = Some(input.parse()?);
            } else {
                let inside;
                let span = bracketed!(inside in input).span.join();
                let rows = inside.parse_terminated(if is_tuple { tuple } else { single }, Token![,])?;
                if rows.is_empty() || rows.iter().any(|row| row.len() != parameters.len()) {
                    return Err(Error::new(span, "expected one or more entries, each with a type for every parameter"));
                }
                options.lists.push(List { parameters, rows: rows.into_iter().collect() });
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

/// The names of the type and const parameters.
pub fn parameters(generics: &Generics) -> Result<Vec<&Ident>> {
    let names = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Type(parameter) => Ok(&parameter.ident),
        GenericParam::Const(parameter) => Ok(&parameter.ident),
        GenericParam::Lifetime(lifetime) => Err(Error::new_spanned(lifetime, "leave lifetimes out of a pipeline")),
    });
    names.collect()
}

impl Options {
    /// Every combination of the lists, as arguments in the order of `parameters`.
    pub fn instances(&self, parameters: &[&Ident]) -> Result<Vec<Vec<&GenericArgument>>> {
        let kind = if self.is_kernel { "kernel" } else { "pipeline" };
        let listed: Vec<&Ident> = self.lists.iter().flat_map(|list| &list.parameters).collect();
        if let Some(stray) = listed.iter().find(|name| !parameters.contains(name)) {
            return Err(Error::new(stray.span(), format!("the {kind} has no parameter `{stray}`")));
        }
        let columns = parameters.iter().map(|name| {
            let advice = format!("list the types to compile this {kind} for: `#[{kind}({name} = [u32, f32])]`");
            listed.iter().position(|other| other == name).ok_or_else(|| Error::new(name.span(), advice))
        });
        let columns = columns.collect::<Result<Vec<usize>>>()?;
        let combinations = self.lists.iter().fold(vec![Vec::new()], |so_far: Vec<Vec<_>>, list| {
            let extended = so_far.iter().flat_map(|start| list.rows.iter().map(move |row| (start, row)));
            extended.map(|(start, row)| start.iter().copied().chain(row).collect()).collect()
        });
        Ok(combinations.iter().map(|row| columns.iter().map(|&column| row[column]).collect()).collect())
    }
}
