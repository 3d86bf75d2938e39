//! `#[pipeline]`: kernel entries for the GPU, and a launcher for the host, around the same body.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, Expr, FnArg, GenericArgument, Ident, ItemFn, Pat, PathArguments, PathSegment, Result, ReturnType, Stmt,
    Type, TypeParamBound, parse_quote,
};

use crate::instances::{self, Options};
use crate::origin::Origin;

/// The same as `devvec_gpu::program::MAX_PHASES`.
const PHASES: usize = 4;

/// One parameter as the launcher has it.
struct Parameter {
    name: Ident,
    /// Its type in the body.
    inner: Type,
    /// Its type in the launcher.
    outer: TokenStream,
    /// The method of `Call` that converts a slice.
    converter: Option<Ident>,
}

fn type_arguments(segment: &PathSegment) -> Vec<GenericArgument> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return Vec::new() };
    arguments.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_))).cloned().collect()
}

/// Reads a parameter, and gives a slice the lifetime of the call, so that the body cannot keep it.
fn parameter(index: usize, input: &mut FnArg) -> Result<Parameter> {
    let FnArg::Typed(input) = input else { return Err(Error::new_spanned(input, "a pipeline takes no `self`")) };
    let name = match &*input.pat {
        Pat::Ident(pattern) => pattern.ident.clone(),
        _ => variable(&format!("argument_{index}")),
    };
    let (mut outer, mut converter) = (input.ty.to_token_stream(), None);
    if let Type::Path(path) = &mut *input.ty
        && let Some(segment) = path.path.segments.last_mut()
        && (segment.ident == "Slice" || segment.ident == "SliceMut")
        && let [item] = &type_arguments(segment)[..]
    {
        let (mutability, method) =
            if segment.ident == "Slice" { (None, "slice") } else { (Some(quote!(mut)), "slice_mut") };
        (outer, converter) = (quote!(&#mutability ::devvec::DeviceSlice<#item>), Some(format_ident!("{method}")));
        segment.arguments = PathArguments::AngleBracketed(parse_quote!(<'call, #item>));
    }
    Ok(Parameter { name, inner: (*input.ty).clone(), outer, converter })
}

/// What the launcher returns and the method of `Call` that gives it. Adds the call's lifetime to the body's result.
fn output(function: &mut ItemFn) -> Result<(TokenStream, Ident)> {
    if let ReturnType::Type(_, output) = &mut function.sig.output
        && let Type::ImplTrait(output) = &mut **output
        && let Some(TypeParamBound::Trait(bound)) = output.bounds.first()
        && let Some(segment) = bound.path.segments.last()
        && let Some((outer, method)) = match (&*segment.ident.to_string(), &type_arguments(segment)[..]) {
            ("Action", []) => Some((quote!(()), "run")),
            ("Reduction", [value]) => Some((quote!(#value), "run")),
            ("Collection", [item]) => Some((quote!(::devvec::DeviceVec<#item>), "collect")),
            ("Collections", [a, b]) => {
                Some((quote!((::devvec::DeviceVec<#a>, ::devvec::DeviceVec<#b>)), "collect_two"))
            }
            _ => None,
        }
    {
        output.bounds.push(parse_quote!('call));
        return Ok((outer, format_ident!("{method}")));
    }
    let expected =
        "a pipeline returns `impl Action`, `impl Reduction<T>`, `impl Collection<T>` or `impl Collections<A, B>`";
    Err(Error::new_spanned(&function.sig, expected))
}

/// A variable of the generated code, which no name of the user's can clash with.
fn variable(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// Makes it an error for a statement of the body to drop a lazy step, as `x.map(..);` does. Closures keep their own lint
/// levels. A dropped step that would do work is found by `devvec-build`, wherever it is.
struct DenyDroppedSteps;

impl VisitMut for DenyDroppedSteps {
    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        visit_mut::visit_stmt_mut(self, statement);
        if let Stmt::Expr(Expr::MethodCall(_) | Expr::Call(_), Some(_)) = statement {
            *statement = parse_quote!(#[deny(unused_must_use)] { #statement };);
        }
    }
}

pub fn expand(options: &Options, mut body: ItemFn) -> Result<TokenStream> {
    let (name, origin) = (body.sig.ident.clone(), Origin::of(&body, options.shipped.as_ref()));
    let stem = &origin.stem;
    let [on, call, launch, packed, build] = ["on", "__call", "__launch", "__arguments", "__build"].map(variable);
    DenyDroppedSteps.visit_block_mut(&mut body.block);
    if !stem.is_ascii() || body.sig.asyncness.is_some() || body.sig.unsafety.is_some() {
        return Err(Error::new_spanned(&body.sig, "a pipeline is a plain `fn` with an ASCII name"));
    }
    let (mut result, mut method) = output(&mut body)?;
    // A built-in collection serves every kind of destination with one kernel, so its caller chooses among them.
    let (is_shipped, mut outputs, mut pass_outputs) = (options.shipped.is_some(), None, None);
    if is_shipped && method != "run" {
        (result, method) = (quote!(()), format_ident!("produce"));
        (outputs, pass_outputs) = (Some(quote!(outputs: &mut [::devvec::__private::Output])), Some(quote!(outputs)));
    }
    let parameters = body.sig.inputs.iter_mut().enumerate().map(|(index, input)| parameter(index, input));
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    for generic in body.sig.generics.type_params_mut() {
        generic.bounds.push(parse_quote!('static));
    }
    let generics = body.sig.generics.clone();
    let (generic_names, bounds) = (instances::parameters(&generics)?, &generics.where_clause);
    let instances = options.instances(&generic_names)?;
    let instances: Vec<TokenStream> = instances.iter().map(|arguments| quote!(#(#arguments),*)).collect();

    let attributes = std::mem::take(&mut body.attrs);
    let visibility = std::mem::replace(&mut body.vis, syn::Visibility::Inherited);
    body.sig.ident = format_ident!("__body");
    body.sig.generics.params.insert(0, parse_quote!('call));
    let declared = &generics.params;

    let private = quote!(::devvec::__private);
    let names: Vec<&Ident> = parameters.iter().map(|parameter| &parameter.name).collect();
    let list =
        |items: Vec<TokenStream>, end| items.iter().rfold(end, |rest, item| quote!(#private::Cons(#item, #rest)));
    let pattern = list(names.iter().map(ToTokens::to_token_stream).collect(), quote!(_));
    let (types, phantom) = (generics.type_params().map(|generic| &generic.ident), quote!(::core::marker::PhantomData));
    let instance = quote!(struct __Instance<#declared>(#phantom<fn() -> (#(#types,)*)>) #bounds;);

    let arguments = parameters.iter().rfold(quote!(#phantom<__Instance<#(#generic_names),*>>), |rest, parameter| {
        let inner = &parameter.inner;
        quote!(#private::Cons<#inner, #rest>)
    });
    let enter = if is_shipped { quote!(enter_shipped) } else { quote!(enter) };
    let phases = instances.iter().enumerate().flat_map(|instance| (0..PHASES).map(move |phase| (instance, phase)));
    let entries = phases.map(|((index, instance), phase)| {
        let (entry, (symbol, place)) = (format_ident!("__entry_{index}_{phase}"), origin.entry(index, phase));
        quote! {
            #[unsafe(export_name = #symbol)]
            unsafe extern "ptx-kernel" fn #entry(#launch: #private::Launch<__Arguments<'static, #instance>>) {
                unsafe {
                    #place
                    #private::#enter::<#phase, _, _>(#launch, |#pattern| __body::<#instance>(#(#names),*))
                }
            }
        }
    });

    let kernels = origin.kernels();
    let (device_parameter, device) = match parameters.iter().find(|parameter| parameter.converter.is_some()) {
        Some(Parameter { name, .. }) => (None, quote!(#name.device())),
        None => (Some(quote!(#on: &::devvec::Device,)), quote!(#on)),
    };
    let outers = parameters.iter().map(|parameter| &parameter.outer);
    let converted = parameters.iter().map(|Parameter { name, converter, .. }| match converter {
        Some(converter) => quote!(#call.#converter(#name)?),
        None => quote!(#name),
    });
    let converted = list(converted.collect(), quote!(#phantom::<()>));

    Ok(quote! {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[inline(always)]
            #body
            #instance
            type __Arguments<'call, #declared> = #arguments;
            #(#entries)*
        };

        #[cfg(not(target_arch = "nvptx64"))]
        #(#attributes)*
        #[inline]
        #visibility fn #name<#declared>(#device_parameter #(#names: #outers,)* #outputs) -> ::devvec::Result<#result> #bounds {
            #[inline(always)]
            #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]
            #body
            #instance
            static __KERNELS: #private::Kernels = #private::Kernels::new(
                #stem,
                #is_shipped,
                #private::Place {
                    file: ::core::file!(),
                    line: ::core::line!(),
                    column: ::core::column!(),
                    module: ::core::module_path!(),
                },
                #kernels,
            );
            let #call = #private::Call::new::<__Instance<#(#generic_names),*>>(
                #device,
                &__KERNELS,
                &[#(::core::any::TypeId::of::<__Instance<#instances>>()),*],
            )?;
            let #packed = #converted;
            let #build = |#pattern| __body::<#(#generic_names),*>(#(#names),*);
            unsafe { #call.#method(#packed, #build, #pass_outputs) }
        }
    })
}
