//! The pipeline attribute and the Element derive of devvec
#[doc(hidden)]
#[proc_macro]
pub fn source_dir(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    proc_macro::TokenTree::from(proc_macro::Literal::string(env!("CARGO_MANIFEST_DIR"))).into()
}
