//! Carries out a pipeline's `fused` and `approximate` options, in its kernels and the functions that they call.
//!
//! Rust gives every float instruction a rounding mode, which forbids ptxas to fuse it. Without one, ptxas turns a product and
//! a sum into a fused multiply-add, as it does for nvcc. These comments steer the pass:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// devvec.rounded` | This instruction stays as it is |
//! | `// devvec.exact` | So does this function, with all that it calls |
//! | `// devvec.is_approximate` | This sets a register to 0, or to 1 under that option. The float functions branch on it |

use std::collections::HashSet;

use super::parse::{Item, Line};
use super::{Symbols, used_by};

/// The entry and then the items that it uses, under its options. There are none if it has no options.
pub fn rewritten<'a>(entry: &'a Item<'a>, used: &[&'a Item<'a>], symbols: &Symbols<'a>) -> Vec<Item<'a>> {
    let options =
        Options { is_fused: entry.note("fused").is_some(), is_approximate: entry.note("approximate").is_some() };
    if !options.is_fused && !options.is_approximate {
        return Vec::new();
    }
    let marked = used.iter().copied().filter(|item| item.note("exact").is_some());
    let exact: HashSet<_> =
        marked.flat_map(|item| used_by(item, symbols, false).into_iter().chain([item])).map(|item| item.name).collect();
    let mut items = Vec::from_iter([entry].iter().chain(used).map(|&item| item.clone()));
    for line in items.iter_mut().filter(|item| !exact.contains(item.name)).flat_map(|item| &mut item.lines) {
        if let Some(code) = options.rewrite(line) {
            line.code = code.into();
        }
    }
    items
}

struct Options {
    is_fused: bool,
    is_approximate: bool,
}

impl Options {
    fn rewrite(&self, line: &Line) -> Option<String> {
        let (from, to) = match (line.instruction()?.opcode, line.note) {
            (_, Some("is_approximate")) if self.is_approximate => (" 0;", " 1;"),
            (_, Some(_)) => return None,
            ("mul.rn.f32" | "add.rn.f32" | "sub.rn.f32" | "mul.rn.f64" | "add.rn.f64" | "sub.rn.f64", _)
                if self.is_fused =>
            {
                (".rn", "")
            }
            ("div.rn.f32" | "rcp.rn.f32" | "sqrt.rn.f32", _) if self.is_approximate => (".rn", ".approx.ftz"),
            _ => return None,
        };
        Some(line.code.replacen(from, to, 1))
    }
}
