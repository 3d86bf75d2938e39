//! Reads the signatures of a module's entries. Only a driver for CUDA 12.4 or later could be asked for them.

use super::argument::Parameter;
use crate::{Error, Result};

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    /// The size of each parameter.
    sizes: Vec<usize>,
    pub has_dynamic_shared: bool,
}

impl Entry {
    /// `Ok` if these are its parameters.
    pub fn check(&self, given: &[Parameter]) -> Result<()> {
        let Self { name, sizes, .. } = self;
        if given.len() != sizes.len() {
            let (wanted, count, given) =
                (sizes.len(), given.len(), Vec::from_iter(given.iter().map(|parameter| parameter.size)));
            return Err(Error::invalid(format!(
                "`{name}` has {wanted} parameters, of {sizes:?} bytes, but the arguments make {count}, of {given:?}. A slice makes two"
            )));
        }
        match given.iter().zip(sizes).find(|(given, size)| given.size != **size) {
            Some((Parameter { argument, size: given, .. }, size)) => Err(Error::invalid(format!(
                "the argument at index {argument} has {given} bytes, but its parameter of `{name}` has {size}"
            ))),
            None => Ok(()),
        }
    }
}

/// The words and marks of PTX, without its comments and strings.
fn tokens(mut ptx: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = ptx.chars().next() {
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")].into_iter().find_map(|(start, end)| {
            ptx.strip_prefix(start).map(|rest| rest.split_once(end).map_or("", |(_, rest)| rest))
        });
        // A dot starts a word, so `.ptr.align` is two.
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%');
        let rest = &ptx[first.len_utf8()..];
        let rest = if is_in_word(first) || first == '.' { rest.trim_start_matches(is_in_word) } else { rest };
        if skipped.is_none() && !first.is_whitespace() {
            tokens.push(&ptx[..ptx.len() - rest.len()]);
        }
        ptx = skipped.unwrap_or(rest);
    }
    tokens
}

/// The size of a parameter such as `.param .align 8 .b8 name[16]`. One with no width, such as a `.texref`, is a handle.
fn size(declaration: &[&str]) -> usize {
    let bits = |word: &&str| word.strip_prefix('.')?.trim_start_matches(['b', 's', 'u', 'f']).parse::<usize>().ok();
    let counts = declaration.windows(2).filter_map(|pair| pair[1].parse::<usize>().ok().filter(|_| pair[0] == "["));
    declaration.iter().find_map(bits).map_or(8, |bits| bits / 8) * counts.product::<usize>()
}

/// The entries of PTX that the driver has taken.
pub fn of(ptx: &str) -> Vec<Entry> {
    let tokens = tokens(ptx);
    let statements = tokens.split(|&token| token == ";");
    let external = statements.filter(|statement| statement.windows(2).any(|pair| pair == [".extern", ".shared"]));
    let dynamic =
        Vec::from_iter(external.filter_map(|statement| statement.split(|&token| token == "[").next()?.last()));
    let mut entries = Vec::new();
    for rest in tokens.split(|&token| token == ".entry").skip(1) {
        let (signature, body) = rest.split_at(rest.iter().position(|&token| matches!(token, "{" | ";")).unwrap_or(0));
        let (Some(name), Some(&"{")) = (signature.first(), body.first()) else { continue };
        let mut depth = 0;
        let mut body = body.iter().take_while(|&&token| {
            depth += i32::from(token == "{") - i32::from(token == "}");
            depth > 0
        });
        let list = signature.split(|&token| token == ")").next().unwrap_or_default();
        let sizes = list.split(|&token| token == ".param").skip(1).map(size).collect();
        entries.push(Entry {
            name: name.to_string(),
            sizes,
            has_dynamic_shared: body.any(|token| dynamic.contains(&token)),
        });
    }
    entries
}

#[test]
fn reads_each_compilers_spelling() {
    let ptx = "// .entry commented(\r\n.file 1 \"a/*.entry b\"\n.extern .shared .align 16 .b8 tile[];\n\
               .extern .entry elsewhere(.param .u32 a);\n\
               .visible .entry first(\n\t.param .u64 .ptr.global.align 4 a, /* .param .u8 x, */\n\t.param .align 8 .b8 b[24],\n\
               .param.f32 c, .param .u8 d)\n.maxntid 256, 1, 1\n{ { mov.u32 %r1, tile; } }\n\
               .entry $second { ret; }\n.func other() { mov.u32 %r1, tile; }";
    let entry = |name: &str, sizes: &[usize], has_dynamic_shared| Entry {
        name: name.into(),
        sizes: sizes.into(),
        has_dynamic_shared,
    };
    assert_eq!(of(ptx), [entry("first", &[8, 24, 4, 1], true), entry("$second", &[], false)]);
}
