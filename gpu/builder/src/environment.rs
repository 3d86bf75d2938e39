//! The `cfg` options and the variables that a module is compiled with, which must be the host's on the GPU too.
//!
//! A build script cannot see what it tells cargo itself, such as `cargo::rustc-cfg`. So the GPU gets all that can be
//! known, and the host's compiler is then made to check its own answers to whatever the module asked.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

/// What the GPU's compiler is given.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// Options for the module, such as `fast` or `feature="wide"`.
    pub options: Vec<String>,
    /// Options from `RUSTFLAGS`, which its dependencies get too.
    pub global_options: Vec<String>,
    /// The values of `env!` that the inner cargo would not pass on.
    pub variables: BTreeMap<String, String>,
}

impl Environment {
    /// What cargo has told the running build script.
    pub fn of_build_script() -> Self {
        let [features, flags] =
            ["CARGO_CFG_FEATURE", "CARGO_ENCODED_RUSTFLAGS"].map(|name| env::var(name).unwrap_or_default());
        let flags = flags.replace("--cfg\x1f", "--cfg=");
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_of_package = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        Self {
            options: features.split_terminator(',').map(|feature| format!("feature={feature:?}")).collect(),
            global_options: flags.split('\x1f').filter_map(|flag| Some(flag.strip_prefix("--cfg=")?.into())).collect(),
            variables: variables.filter(|(name, _)| is_of_package(name)).collect(),
        }
    }

    /// The package's enabled features.
    pub(crate) fn features(&self) -> Vec<String> {
        let values = self.options.iter().filter_map(|option| option.strip_prefix("feature="));
        values.map(|value| value.trim_matches('"').to_owned()).collect()
    }

    pub(crate) fn is_set(&self, condition: &str) -> bool {
        let parts = |option| {
            let (name, value) = split_option(option);
            (name.trim_start_matches("r#"), value)
        };
        self.options.iter().chain(&self.global_options).any(|option| parts(option) == parts(condition))
    }

    /// Macros that stand in for `env!` and `option_env!`. Cargo would give its own values for the generated crate.
    pub(crate) fn macros(&self) -> String {
        let define = |name: &str, before: &str, after: &str| {
            let rules = self.variables.iter().map(|(variable, value)| {
                format!("    ({variable:?} $(, $($message:tt)*)?) => {{ {before}{value:?}{after} }};\n")
            });
            let rules: String = rules.collect();
            format!("macro_rules! {name} {{\n{rules}    ($($other:tt)*) => {{ ::core::{name}!($($other)*) }};\n}}\n")
        };
        define("env", "", "") + &define("option_env", "::core::option::Option::Some(", ")")
    }
}

/// An option's name, and its value in quotes.
pub fn split_option(option: &str) -> (&str, Option<&str>) {
    option.split_once('=').map_or((option.trim(), None), |(name, value)| (name.trim(), Some(value.trim())))
}

/// The answers that the GPU's compiler gave to what modules asked. Two modules may have had different ones.
#[derive(Debug, Default)]
pub struct Answers {
    pub conditions: BTreeSet<(String, bool)>,
    pub variables: BTreeSet<(String, Option<String>)>,
}

impl Answers {
    pub const fn new() -> Self {
        Self { conditions: BTreeSet::new(), variables: BTreeSet::new() }
    }

    /// A constant expression for the host, which does not compile where its answers differ.
    pub fn check(&self) -> String {
        let conditions = self.conditions.iter().map(|(condition, is_set)| {
            let advice = format!(
                "`cfg({condition})` differs between the host and the GPU. `cargo::rustc-cfg` reaches only the host: in \
                 build.rs, set it for both with `devvec_build::Kernels::new(..).cfg({condition:?})`"
            );
            (format!("::core::cfg!({condition}) == {is_set}"), advice)
        });
        let variables = self.variables.iter().map(|(name, value)| {
            let advice = format!(
                "the variable `{name}` differs between the host and the GPU. `cargo::rustc-env` reaches only the host: \
                 in build.rs, set it for both with `devvec_build::Kernels::new(..).env({name:?}, ..)`"
            );
            let actual = format!("::core::option_env!({name:?})");
            let test = value.as_ref().map_or(format!("{actual}.is_none()"), |value| {
                let (bytes, some) = (value.as_bytes(), "::core::option::Option::Some");
                format!("::core::matches!({actual}, {some}(text) if ::core::matches!(text.as_bytes(), {bytes:?}))")
            });
            (test, advice)
        });
        let checks = conditions.chain(variables).map(|(test, advice)| {
            format!(
                "#[allow(warnings, clippy::all)]\nconst _: () = ::core::assert!(\n{test},\n\"{{}}\",\n{advice:?}\n);\n"
            )
        });
        format!("{{\n{}}}\n", checks.collect::<String>())
    }
}
