//! Ties a pipeline on the host to the kernels that were compiled from that very pipeline.
//!
//! The same text can mean other code in another module, where its names stand for other things. So a kernel is known by
//! the pipeline's text and file, which make the *stem* of its name, and by its line, column and module, which make its
//! *place*. A macro cannot see the place, so both compilers are asked for it, and the host compares them at the call.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, ItemFn, LitStr};

pub struct Origin {
    /// The pipeline's name and a hash. The names of its entries start with it.
    pub stem: String,
    name: Ident,
    /// The folder of a shipped pipeline's kernels.
    family: Option<LitStr>,
    /// A user's source file. Tools such as rust-analyzer may not tell.
    file: Option<PathBuf>,
}

/// The real path that a variable names. `devvec-build` sets those that start with `DEVVEC_`.
fn path_in(variable: &str) -> Option<PathBuf> {
    Path::new(&env::var_os(variable)?).canonicalize().ok()
}

impl Origin {
    pub fn of(function: &ItemFn, family: Option<&LitStr>) -> Self {
        let file = proc_macro::Span::call_site().local_file().filter(|_| family.is_none());
        let file = file.and_then(|file| file.canonicalize().ok());
        // The path is taken within the package, so that the program is the same wherever it is built.
        let package = path_in("DEVVEC_PACKAGE_DIR").or_else(|| path_in("CARGO_MANIFEST_DIR")).unwrap_or_default();
        let path = file.as_deref().map_or(Path::new(""), |file| file.strip_prefix(package).unwrap_or(file));

        let (signature, block) = (&function.sig, &function.block);
        let text = format!("{}{}", quote!(#signature #block), path.display());
        let visible = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
        let hash = visible.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        let name = signature.ident.clone();
        Self { stem: format!("{}__{hash:08x}", name.unraw()), name, family: family.cloned(), file }
    }

    /// The symbol of one of the GPU's entries, and the statement that tells `devvec-build` of its place.
    pub fn entry(&self, instance: usize, phase: usize) -> (String, TokenStream) {
        /// Keeps apart the symbols of pipelines that share a stem. `devvec-build` takes the number off again.
        static ENTRIES: AtomicUsize = AtomicUsize::new(0);

        let name = format!("{}_{instance}_{phase}", self.stem);
        if self.family.is_some() {
            return (name, TokenStream::new());
        }
        // A file outside the module's own, such as one that is `include!`d, may be part of other modules too.
        let root = path_in("DEVVEC_MODULE").unwrap_or_default();
        let own = if root.ends_with("mod.rs") { root.with_file_name("") } else { root.with_extension("") };
        let is_own = self.file.as_ref().is_some_and(|file| *file == root || file.starts_with(own));
        let start = format!("// devvec.place {} ", if is_own { "own" } else { "shared" });
        let place = quote!(::core::line!(), ":", ::core::column!(), " ", ::core::module_path!());
        let statement = quote!(::core::arch::asm!(::core::concat!(#start, #place), options(nostack, nomem)););
        (format!("{name}_{}", ENTRIES.fetch_add(1, Relaxed)), statement)
    }

    /// The host's expression for the bytes of the kernels' file. It does not compile if build.rs has not made that.
    pub fn kernels(&self) -> TokenStream {
        if let Some(family) = &self.family {
            let file = format!("/kernels/{}/{}.ptxz", family.value(), self.name.unraw());
            return quote!(::core::include_bytes!(::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), #file)));
        }
        let dir = quote!(::core::env!(
            "DEVVEC_KERNELS",
            "a pipeline needs a build.rs that calls `devvec_build::compile` on its file"
        ));
        let file = format!("/{}.ptxz", self.stem);
        match env::var("DEVVEC_KERNELS") {
            // Documentation is built without kernels.
            Ok(dir) if dir.is_empty() => quote!(&[]),
            Ok(dir) if !Path::new(&(dir.clone() + &file)).exists() => self.missing(),
            _ => quote!({
                const _: () = ::core::include!(::core::concat!(#dir, "/environment.rs"));
                ::core::include_bytes!(::core::concat!(#dir, #file))
            }),
        }
    }

    /// Whether the GPU's compiler found that no argument borrows device memory.
    pub fn takes_only_elements(&self) -> bool {
        env::var("DEVVEC_KERNELS").is_ok_and(|dir| Path::new(&format!("{dir}/{}.elements", self.stem)).exists())
    }

    /// A panic in a constant rather than `compile_error!`, which an editor would show after every unsaved edit.
    fn missing(&self) -> TokenStream {
        let message = format!(
            "the pipeline `{}` was not compiled for the GPU. build.rs must call `devvec_build::compile` on its file, or \
             on that of a module around it. It cannot be under `#[cfg(test)]`, because build.rs is not told of tests: \
             leave that out, or use a cargo feature",
            self.name.unraw()
        );
        quote_spanned!(self.name.span()=> {
            const _: () = ::core::panic!(#message);
            &[]
        })
    }
}
