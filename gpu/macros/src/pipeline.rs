//! `#[pipeline]`: kernel entries for the GPU, and a launcher for the host, around the same body.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Error, FnArg, GenericArgument, Ident, ItemFn, Pat, PathArguments, PathSegment, Result, ReturnType, Type,
    TypeParamBound, parse_quote,
};

use crate::instances::{self, Options};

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
        _ => format_ident!("argument_{index}"),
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

/// The start of the entries' names. It holds a hash of the function, so that pipelines of one name in two modules stay
/// apart, and so that a kernel built from other code is not found.
fn stem(function: &ItemFn) -> String {
    let (signature, block) = (&function.sig, &function.block);
    let text = quote!(#signature #block).to_string();
    let visible = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let hash = visible.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}__{hash:08x}", signature.ident.unraw())
}

pub fn expand(options: &Options, mut body: ItemFn) -> Result<TokenStream> {
    let (name, stem) = (body.sig.ident.clone(), stem(&body));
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
    let entries = instances.iter().enumerate().flat_map(|(index, instance)| {
        let (stem, private, pattern, names) = (&stem, &private, &pattern, &names);
        (0..PHASES).map(move |phase| {
            let entry = format_ident!("{stem}_{index}_{phase}");
            quote! {
                #[unsafe(no_mangle)]
                unsafe extern "ptx-kernel" fn #entry(launch: #private::Launch<__Arguments<'static, #instance>>) {
                    unsafe { #private::enter::<#phase, _, _>(launch, |#pattern| __body::<#instance>(#(#names),*)) }
                }
            }
        })
    });

    let file = format!("/{}.ptxz", name.unraw());
    let folder = match &options.shipped {
        Some(family) => quote!(::core::env!("CARGO_MANIFEST_DIR"), "/kernels/", #family),
        None => quote!(::core::env!(
            "DEVVEC_KERNELS",
            "a pipeline needs a build.rs that calls `devvec_build::compile` on its file"
        )),
    };
    let (device_parameter, device) = match parameters.iter().find(|parameter| parameter.converter.is_some()) {
        Some(Parameter { name, .. }) => (None, quote!(#name.device())),
        None => (Some(quote!(on: &::devvec::Device,)), quote!(on)),
    };
    let outers = parameters.iter().map(|parameter| &parameter.outer);
    let converted = parameters.iter().map(|Parameter { name, converter, .. }| match converter {
        Some(converter) => quote!(__call.#converter(#name)?),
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
            static __KERNELS: #private::Kernels =
                #private::Kernels::new(#stem, #is_shipped, ::core::include_bytes!(::core::concat!(#folder, #file)));
            let __call = #private::Call::new::<__Instance<#(#generic_names),*>>(
                #device,
                &__KERNELS,
                &[#(::core::any::TypeId::of::<__Instance<#instances>>()),*],
            )?;
            let __arguments = #converted;
            let __build = |#pattern| __body::<#(#generic_names),*>(#(#names),*);
            unsafe { __call.#method(__arguments, __build, #pass_outputs) }
        }
    })
}
