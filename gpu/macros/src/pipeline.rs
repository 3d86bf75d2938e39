//! `#[pipeline]`: kernel entries for the GPU, and a launcher for the host, around the same body.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, GenericArgument, Ident, ItemFn, Result, ReturnType, Stmt, Type, TypeParamBound, parse_quote};

use crate::instances::{self, Options};
use crate::origin::Origin;
use crate::parameter::{Kind, Parameter, type_arguments, variable};

/// The same as `devvec_gpu::program::MAX_PHASES`.
const PHASES: usize = 10;

/// What a call gives.
enum Returned {
    Nothing,
    Value(TokenStream),
    /// A new vector of each of these types.
    Vectors(Vec<GenericArgument>),
}

/// Reads the body's result type, and adds the call's lifetime to it.
fn returned(function: &mut ItemFn) -> Result<Returned> {
    if let ReturnType::Type(_, output) = &mut function.sig.output
        && let Type::ImplTrait(output) = &mut **output
        && let Some(TypeParamBound::Trait(bound)) = output.bounds.first()
        && let Some(segment) = bound.path.segments.last()
        && let arguments = type_arguments(segment)
        && let Some(returned) = match (&*segment.ident.to_string(), arguments.len()) {
            ("Action", 0) => Some(Returned::Nothing),
            ("Reduction", 1) => Some(Returned::Value(quote!(#(#arguments)*))),
            ("Collection", 1) | ("Collections", 2..=8) => Some(Returned::Vectors(arguments)),
            _ => None,
        }
    {
        output.bounds.push(parse_quote!('call));
        return Ok(returned);
    }
    let expected = "a pipeline returns `impl Action`, `impl Reduction<T>`, `impl Collection<T>`, or \
                    `impl Collections<A, B, ..>` of two to eight types";
    Err(Error::new_spanned(&function.sig, expected))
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

/// Lets `op::Sum` and its kin stand where a step takes a closure, which on stable Rust no struct can be. A `group_by` has a
/// faster form for them.
pub struct WrapOperators;

/// Whether an expression names a built-in operator, or is a tuple of such.
fn is_operator(expression: &Expr) -> bool {
    const OPERATORS: [&str; 7] = ["Sum", "Product", "Min", "Max", "BitAnd", "BitOr", "BitXor"];
    match expression {
        Expr::Tuple(tuple) => !tuple.elems.is_empty() && tuple.elems.iter().all(is_operator),
        Expr::Path(syn::ExprPath { path, .. }) => {
            let mut names = path.segments.iter().rev().map(|segment| &segment.ident);
            names.next().is_some_and(|name| OPERATORS.iter().any(|operator| name == operator))
                && names.next().is_none_or(|module| module == "op")
        }
        _ => false,
    }
}

impl VisitMut for WrapOperators {
    fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
        const STEPS: [&str; 3] = ["reduce", "inclusive_scan", "exclusive_scan"];
        visit_mut::visit_expr_method_call_mut(self, call);
        let is_only = call.args.len() == 1;
        let Some(argument) = call.args.last_mut().filter(|argument| is_operator(argument)) else { return };
        if call.method == "group_by" && is_only {
            call.method = Ident::new("aggregate", call.method.span());
        } else if STEPS.iter().any(|step| call.method.to_string().starts_with(step))
            && matches!(argument, Expr::Path(_))
        {
            *argument = parse_quote!(::devvec::__private::as_fn(#argument));
        }
    }

    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}
}

pub fn expand(options: &Options, mut body: ItemFn) -> Result<TokenStream> {
    let (name, origin) = (body.sig.ident.clone(), Origin::of(&body, options.shipped.as_ref()));
    let stem = &origin.stem;
    let [on, call, launch, packed, build] = ["on", "__call", "__launch", "__arguments", "__build"].map(variable);
    WrapOperators.visit_block_mut(&mut body.block);
    DenyDroppedSteps.visit_block_mut(&mut body.block);
    if !stem.is_ascii() || body.sig.asyncness.is_some() || body.sig.unsafety.is_some() {
        return Err(Error::new_spanned(&body.sig, "a pipeline is a plain `fn` with an ASCII name"));
    }
    if let Some(option) = options.threads.as_ref().or(options.resident_blocks.as_ref()) {
        return Err(Error::new_spanned(
            option,
            "a pipeline chooses its own blocks: only a `#[kernel]` takes this option",
        ));
    }
    let (is_shipped, private) = (options.shipped.is_some(), quote!(::devvec::__private));
    let (result, outputs, run) = match returned(&mut body)? {
        Returned::Nothing => (quote!(()), None, quote!(act(#packed, #build))),
        Returned::Value(value) => (value, None, quote!(run(#packed, #build))),
        // A built-in collection serves every kind of destination with one kernel, so its caller chooses among them.
        Returned::Vectors(items) if is_shipped => (
            quote!(()),
            Some(quote!(outputs: &mut #private::Outputs<'_, (#(#items,)*)>)),
            quote!(produce(#packed, #build, outputs)),
        ),
        Returned::Vectors(items) => {
            let vectors = quote!(#(::devvec::DeviceVec<#items>),*);
            (if items.len() == 1 { vectors } else { quote!((#vectors)) }, None, quote!(collect(#packed, #build)))
        }
    };
    let parameters = body.sig.inputs.iter_mut().enumerate().map(|(index, input)| Parameter::new(index, input));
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

    let names: Vec<&Ident> = parameters.iter().map(|parameter| &parameter.name).collect();
    let list =
        |items: Vec<TokenStream>, end| items.iter().rfold(end, |rest, item| quote!(#private::Cons(#item, #rest)));
    let pattern = list(names.iter().map(ToTokens::to_token_stream).collect(), quote!(_));
    let (types, phantom) = (generics.type_params().map(|generic| &generic.ident), quote!(::core::marker::PhantomData));
    let instance = quote!(struct __Instance<#declared>(#phantom<fn() -> (#(#types,)*)>) #bounds;);

    let arguments = parameters.iter().rfold(quote!(#phantom<__Instance<#(#generic_names),*>>), |rest, parameter| {
        let inner = parameter.inner(parse_quote!('call));
        quote!(#private::Cons<#inner, #rest>)
    });
    let enter = if is_shipped { quote!(enter_shipped) } else { quote!(enter) };
    let notes = Vec::from_iter(
        options.floats.iter().map(ToString::to_string).chain(options.is_kernel.then(|| "as_written".into())),
    );
    let notes = Vec::from_iter(notes.iter().map(|option| format!("// devvec.{option}")));
    let most_phases = if options.is_kernel { 1 } else { PHASES };
    let phases = instances.iter().enumerate().flat_map(|instance| (0..most_phases).map(move |phase| (instance, phase)));
    let entries = phases.map(|((index, instance), phase)| {
        let (entry, (symbol, place)) = (format_ident!("__entry_{index}_{phase}"), origin.entry(index, phase));
        quote! {
            #[unsafe(export_name = #symbol)]
            unsafe extern "ptx-kernel" fn #entry(#launch: #private::Launch<__Arguments<'static, #instance>>) {
                unsafe {
                    #place
                    #(::core::arch::asm!(#notes, options(nostack, nomem));)*
                    #private::#enter::<#phase, _, _>(#launch, |#pattern| __body::<#instance>(#(#names),*))
                }
            }
        }
    });

    let elements = parameters.iter().filter(|parameter| parameter.kind == Kind::Element).map(Parameter::outer);

    let kernels = origin.kernels();
    let has = |kind| parameters.iter().any(|parameter| parameter.kind == kind);
    let (device_parameter, device) = if has(Kind::Borrowed) || has(Kind::Either) && !origin.takes_only_elements() {
        let borrowed = parameters.iter().filter(|parameter| parameter.kind != Kind::Element);
        let devices = borrowed.map(|parameter| {
            let (name, inner) = (&parameter.name, parameter.inner(parse_quote!('_)));
            quote!(.or(#private::device_of::<#inner>(&#name)))
        });
        (None, quote!(::core::option::Option::None #(#devices)*))
    } else {
        (Some(quote!(#on: &::devvec::Device,)), quote!(::core::option::Option::Some(#on)))
    };
    let outers = parameters.iter().map(Parameter::outer);
    let converted = parameters.iter().map(|parameter| match (&parameter.name, parameter.inner(parse_quote!('_))) {
        (name, _) if parameter.kind == Kind::Element => quote!(#name),
        (name, inner) => quote!(#private::lend::<#inner>(#name, &#call)?),
    });
    let converted = list(converted.collect(), quote!(#phantom::<()>));

    Ok(quote! {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[inline(always)]
            #body
            #instance
            #[allow(dead_code)]
            fn __check<#declared>() #bounds {
                #(#private::is_element::<#elements>();)*
            }
            type __Arguments<'call, #declared> = #arguments;
            #(#entries)*
        };

        #[cfg(not(target_arch = "nvptx64"))]
        #(#attributes)*
        #[inline]
        #[track_caller]
        #visibility fn #name<#declared>(#device_parameter #(#names: #outers,)* #outputs) -> ::devvec::Result<#result> #bounds {
            #[inline(always)]
            // `std` has `erf` and `erfc` as unstable methods, and warns of every call of ours.
            #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes, unstable_name_collisions)]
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
            unsafe { #call.#run }
        }
    })
}
