//! Splits a crate's PTX into one module for each kernel, because the driver compiles all of any module that it loads.
//!
//! `devvec-gpu` speaks to this pass through comments in inline PTX:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// devvec.kernel threads=T blocks=B layout=L` | The entry's launch bounds and layout fingerprint. An entry without it is a phase that its pipeline does not have |
//! | `// devvec.raise` | This code raises a fault, so any kernel that reaches it is fallible |
//! | `/*guard*/` at the start of a line | The line watches for faults, so only fallible kernels keep it |

mod parse;
mod print;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};

use self::parse::{Item, Kind};

#[derive(Debug, PartialEq)]
pub struct Kernel {
    pub layout: u64,
    pub fallible: bool,
    pub code: String,
}

/// Every entry's name, with its kernel unless it is an unused phase.
pub fn split(ptx: &str) -> Result<Vec<(String, Option<Kernel>)>> {
    let items = parse::items(ptx)?;
    let (declarations, definitions): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.kind == Kind::Declaration);
    let symbols = declarations.into_iter().chain(definitions).map(|item| (item.name, item)).collect();
    let entries = items.iter().filter(|item| item.kind == Kind::Entry);
    entries.map(|entry| Ok((entry.name.to_owned(), kernel(entry, &symbols)?))).collect()
}

type Symbols<'a> = HashMap<&'a str, &'a Item<'a>>;

fn kernel<'a>(entry: &'a Item<'a>, symbols: &Symbols<'a>) -> Result<Option<Kernel>> {
    let mut used = used_by(entry, symbols, false);
    let Some(mark) = entry.mark.or_else(|| used.iter().find_map(|item| item.mark)) else { return Ok(None) };
    let launch = Launch::parse(mark).with_context(|| format!("`{}` has a malformed mark: {mark}", entry.name))?;
    let fallible = entry.raises || used.iter().any(|item| item.raises);
    if fallible {
        used = used_by(entry, symbols, true);
    }
    // The driver would report this only when the kernel is first launched.
    if let Some(missing) = used.iter().find(|item| item.kind == Kind::Declaration) {
        bail!("the kernel `{}` needs `{}`, which is not defined for the GPU", entry.name, missing.name);
    }
    Ok(Some(Kernel { layout: launch.layout, fallible, code: print::module(entry, &used, &launch, fallible) }))
}

/// All that `entry` refers to, directly or not, each after what it refers to in turn.
fn used_by<'a>(entry: &'a Item<'a>, symbols: &Symbols<'a>, with_guards: bool) -> Vec<&'a Item<'a>> {
    let references = |item: &'a Item<'a>| {
        let lines = item.lines.iter().filter(move |line| with_guards || !line.is_guard);
        let identifiers = lines.flat_map(|line| parse::tokens(line.code)).filter(|token| parse::is_identifier(token));
        identifiers.filter_map(|identifier| symbols.get(identifier).copied())
    };
    let mut used = Vec::new();
    let mut seen = HashSet::from([entry.name]);
    let mut path = vec![(entry, references(entry))];
    while let Some((item, rest)) = path.last_mut() {
        if let Some(next) = rest.find(|next| seen.insert(next.name)) {
            path.push((next, references(next)));
        } else {
            used.push(*item);
            path.pop();
        }
    }
    used.pop();
    used
}

/// The contents of a `devvec.kernel` comment.
struct Launch {
    threads: u32,
    blocks: u32,
    layout: u64,
}

impl Launch {
    fn parse(mark: &str) -> Option<Self> {
        let field = |name| mark.split_ascii_whitespace().find_map(|field| field.strip_prefix(name));
        Some(Self {
            threads: field("threads=")?.parse().ok()?,
            blocks: field("blocks=")?.parse().ok()?,
            // LLVM prints a 64-bit immediate as signed.
            layout: field("layout=")?.parse::<i128>().ok()? as u64,
        })
    }
}
