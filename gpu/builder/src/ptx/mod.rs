//! Splits a crate's PTX into one module for each kernel, because the driver compiles all of any module that it loads.
//!
//! `devvec-gpu` speaks to this pass through comments in inline PTX:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// devvec.kernel threads=T blocks=B layout=L borrows=0` | The entry's launch bounds, its layout fingerprint, and whether an argument borrows device memory. An entry without it is a phase that its pipeline does not have |
//! | `// devvec.raise` | This code raises a fault, so any kernel that reaches it is fallible |
//! | `// devvec.check` | This function raises a fault if its first two arguments differ, and otherwise does nothing |
//! | `// devvec.place own LINE:COLUMN MODULE` | Where a user's pipeline is. It is `shared`, not `own`, if its file may be part of other modules too |
//! | `// devvec.dropped FILE LINE COLUMN` | A step is dropped here. The three are registers |
//! | `// devvec.scratch KIND BYTES` | A block's operation (0) or a warp's (1) needs so much shared memory for each warp |
//! | `// devvec.as_written` | The entry is a user's own kernel, and has no compact form |
//! | `// devvec.few_rounds` | A loop through here runs only a few times |
//! | `// devvec.trunc` | This truncation is no part of a float `%` |
//! | `// devvec.fused`, `// devvec.approximate` | The pipeline has this option. [`relax`] lists the comments that answer to them |
//! | `// devvec.read_only` | This copies the address of memory that the kernel does not write |
//! | `/*guard*/` at the start of a line | The line watches for faults, so only fallible kernels keep it |
//! | `//sm_90 ` at the start of a line | The line is kept as a comment, which the host turns into code on such a GPU |
//! | `//counted ` at the start of a line | The same, for a call whose length is on the device |
//! | `//gated ` at the start of a line | The same, for a deferred call. [`gate`] adds most of these |

mod brief;
mod checks;
mod dropped;
mod gate;
mod parse;
mod print;
mod read_only;
mod registers;
mod relax;
mod remainder;
mod stack;
mod statement;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};

use self::parse::{Item, Kind};
pub use self::registers::register_bytes;
use self::stack::Stack;

/// One phase of one instance of a pipeline.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    /// See `Record::place`.
    pub place: String,
    /// `None` for a phase that the pipeline does not have.
    pub kernel: Option<Kernel>,
}

#[derive(Debug, PartialEq)]
pub struct Kernel {
    pub layout: u64,
    pub borrows: bool,
    pub fallible: bool,
    pub brief: bool,
    pub stack: u32,
    pub scratch: [u32; 2],
    /// Whether it is the user's own kernel, whose loops are not the builder's to roll.
    pub is_as_written: bool,
    pub code: String,
}

/// The entries of a crate, given its PTX and its LLVM IR.
pub fn split(ptx: &str, ir: &str) -> Result<Vec<Entry>> {
    let mut items = parse::items(ptx)?;
    remainder::replace_all(&mut items, ir)?;
    items.iter_mut().for_each(read_only::rewrite_loads);
    checks::branch_around_all(&mut items)?;
    let (declarations, definitions): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.kind == Kind::Declaration);
    let symbols = declarations.into_iter().chain(definitions).map(|item| (item.name, item)).collect();
    let entries = items.iter().filter(|item| item.kind == Kind::Entry).map(|entry| {
        let (name, place) = name_and_place(entry).with_context(|| format!("`{}` has a malformed place", entry.name))?;
        Ok(Entry { name: name.to_owned(), place, kernel: kernel(name, entry, &symbols)? })
    });
    entries.collect()
}

/// The text in a module's variable of this name.
pub fn text_of(ptx: &str, name: &str) -> Result<String> {
    let line = ptx
        .lines()
        .find(|line| line.contains(&format!(" {name}[")))
        .with_context(|| format!("the PTX lacks `{name}`"))?;
    Ok(parse::items(line)?.iter().map(dropped::text).collect())
}

/// A user's entry has a number after its name, which only keeps its symbol apart from others.
fn name_and_place<'a>(entry: &Item<'a>) -> Option<(&'a str, String)> {
    let Some(note) = entry.note("place") else { return Some((entry.name, String::new())) };
    let [kind, position, module] = note.split(' ').collect::<Vec<_>>()[..] else { return None };
    // The path starts with the kernel crate and a module around the user's. The host may know the user's by another
    // name, so that is compared only where the file does not tell modules apart.
    let inner = module.split("::").skip(if kind == "own" { 3 } else { 2 });
    Some((entry.name.rsplit_once('_')?.0, inner.fold(position.to_owned(), |place, name| format!("{place}::{name}"))))
}

type Symbols<'a> = HashMap<&'a str, &'a Item<'a>>;

fn kernel<'a>(name: &str, entry: &'a Item<'a>, symbols: &Symbols<'a>) -> Result<Option<Kernel>> {
    let mut used = used_by(entry, symbols, false);
    let all = || [entry].into_iter().chain(used.iter().copied());
    let Some(mark) = all().find_map(|item| item.note("kernel")) else { return Ok(None) };
    let launch = Launch::parse(mark).with_context(|| format!("`{name}` has a malformed mark: {mark}"))?;
    all().try_for_each(|item| dropped::refuse(entry, item, symbols))?;
    // The driver would report this only when the kernel is first launched.
    if let Some(missing) = used.iter().find(|item| item.kind == Kind::Declaration) {
        bail!("the kernel `{name}` needs `{}`, which is not defined for the GPU", missing.name);
    }

    let scratch = ["scratch 0 ", "scratch 1 "].map(|kind| {
        let notes = all().flat_map(|item| &item.lines).filter_map(|line| line.note?.strip_prefix(kind));
        notes.filter_map(|bytes| bytes.parse().ok()).max().unwrap_or(0)
    });
    let stack = Stack::of(entry, &used);
    let recursion = stack.as_ref().filter(|stack| stack.is_recursive());
    let fallible = recursion.is_some() || all().any(|item| item.note("raise").is_some());
    if fallible {
        used = used_by(entry, symbols, true);
    }
    let relaxed = relax::rewritten(entry, &used, symbols);
    let (entry, used) = relaxed.split_first().map_or((entry, used), |(entry, used)| (entry, Vec::from_iter(used)));
    let (brief, entry) = (brief::is_brief(entry), &gate::gated(entry, fallible));
    let code = match recursion {
        None => print::module(name, entry, &used, &launch, fallible),
        Some(stack) => {
            let overflow = *symbols.get(stack::OVERFLOW).context("the kernel crate lacks its runtime")?;
            let mut seen = HashSet::new();
            let used = used.into_iter().chain(used_by(overflow, symbols, true)).chain([overflow]);
            let guarded = Vec::from_iter(used.filter(|item| seen.insert(item.name)).map(|item| stack.guard(item)));
            print::module(name, &stack.guard(entry), &Vec::from_iter(&guarded), &launch, fallible)
        }
    };
    let stack = stack.map_or(0, |stack| stack.bytes()).try_into()?;
    let (Launch { layout, borrows, .. }, is_as_written) = (launch, entry.note("as_written").is_some());
    Ok(Some(Kernel { layout, borrows, fallible, brief, stack, scratch, is_as_written, code }))
}

/// All that `entry` refers to, directly or not, each after what it refers to in turn.
fn used_by<'a>(entry: &'a Item<'a>, symbols: &Symbols<'a>, with_guards: bool) -> Vec<&'a Item<'a>> {
    let references = |item: &'a Item<'a>| {
        let lines = item.lines.iter().filter(move |line| with_guards || !line.is_guard);
        let identifiers = lines.flat_map(|line| parse::tokens(&line.code)).filter(|token| parse::is_identifier(token));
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
    borrows: bool,
}

impl Launch {
    fn parse(mark: &str) -> Option<Self> {
        let field = |name| mark.split_ascii_whitespace().find_map(|field| field.strip_prefix(name));
        Some(Self {
            threads: field("threads=")?.parse().ok()?,
            blocks: field("blocks=")?.parse().ok()?,
            // LLVM prints a 64-bit immediate as signed.
            layout: field("layout=")?.parse::<i128>().ok()? as u64,
            borrows: field("borrows=") != Some("0"),
        })
    }
}
