//! Writes one kernel's module, compactly and with names that depend on that kernel alone.
//!
//! rustc's names hold hashes of the build's paths, and LLVM numbers labels across the whole crate. Numbering both
//! afresh keeps an unchanged kernel's bytes the same, for version control and for the driver's cache.

use std::collections::HashMap;

use devvec_gpu::archive::{ADDRESS_SIZE, HEADER};

use super::Launch;
use super::parse::{Item, Kind, Line, is_identifier, tokens};

/// The variables that `devvec-gpu` declares, and the host looks up, by name.
const FIXED_NAMES: [&str; 2] = ["devvec_shared", "devvec_fault"];

/// Prefixes of the names that LLVM makes up within a function.
const LOCAL_PREFIXES: [&str; 3] = ["$L_", "__local_depot", "prototype_"];

/// The module of `entry`, which gets this name. Each of the `used` items comes after the variables that it refers to.
pub fn module(name: &str, entry: &Item, used: &[&Item], launch: &Launch, keep_guards: bool) -> String {
    // A name with no `_` or `$` is not mangled, and could be an instruction's too.
    let mangled = used.iter().map(|item| item.name).filter(|name| name.contains(['_', '$']));
    let renamed = mangled.filter(|name| !FIXED_NAMES.contains(name));
    let names =
        renamed.enumerate().map(|(i, name)| (name, format!("$g{i}"))).chain([(entry.name, name.to_owned())]).collect();
    let mut printer = Printer { text: [HEADER, ADDRESS_SIZE].concat(), names, keep_guards };
    let of_kind = |kind| used.iter().filter(move |item| item.kind == kind);

    for function in of_kind(Kind::Function) {
        printer.lines(function, function.signature_and_body().0);
        printer.text.push_str(";\n");
    }
    for item in of_kind(Kind::Variable).chain(of_kind(Kind::Function)) {
        printer.lines(item, &item.lines);
    }

    // Rust has no attribute for launch bounds. Where a GPU cannot hold `blocks` blocks, ptxas ignores that bound.
    let (signature, body) = entry.signature_and_body();
    printer.lines(entry, signature);
    if launch.threads > 0 {
        printer.text += &format!(".maxntid {},1,1\n", launch.threads);
    }
    if launch.blocks > 0 {
        printer.text += &format!(".minnctapersm {}\n", launch.blocks);
    }
    printer.lines(entry, body);
    printer.text
}

struct Printer<'a> {
    text: String,
    names: HashMap<&'a str, String>,
    keep_guards: bool,
}

impl<'a> Printer<'a> {
    fn lines(&mut self, item: &Item, lines: &'a [Line]) {
        for line in lines {
            if line.code.is_empty() || (line.is_guard && !self.keep_guards) {
                continue;
            }
            // ptxas must keep a copy of a visible function even where it has inlined every call.
            let code = match item.kind {
                Kind::Function => line.code.trim_start_matches(".visible "),
                _ => &line.code,
            };
            tokens(code).for_each(|token| self.token(item, token));
            self.text.push('\n');
        }
    }

    fn token(&mut self, item: &Item, token: &'a str) {
        if matches!(token, " " | "\t") {
            if !self.text.ends_with([' ', ',']) {
                self.text.push(' ');
            }
        } else if !is_identifier(token) {
            self.text.push_str(token);
        } else if let Some(index) = token.strip_prefix(item.name).and_then(|rest| rest.strip_prefix("_param_")) {
            self.text.extend(["$p", index]);
        } else if LOCAL_PREFIXES.iter().any(|prefix| token.starts_with(prefix)) {
            let next = self.names.len();
            self.text.push_str(self.names.entry(token).or_insert_with(|| format!("$L{next}")));
        } else {
            self.text.push_str(self.names.get(token).map_or(token, String::as_str));
        }
    }
}
