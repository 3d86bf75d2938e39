//! Keeps a kernel inside its stack.
//!
//! The driver sizes the stack for a kernel whose calls it can follow. One that recurses, or calls through a pointer, gets
//! the context's default of 1 KiB, and running past that loses the device for the whole process. So this pass works out
//! a size, which the host asks the driver for, and makes each recursive function check how deep it is.
//!
//! Depth is the distance between the addresses of two local variables: one of the function's, and one of the entry's,
//! which every function gets as a further parameter.

use std::collections::{HashMap, HashSet};

use super::parse::{Item, Kind, Line, tokens};
use super::register_bytes;

/// The function in `runtime.rs` that raises the fault.
pub const OVERFLOW: &str = "devvec_stack_overflow";

/// The stack that recursion may take in each thread. The driver sets this much aside for every thread that the GPU can
/// hold, which is about 4 GiB on the largest.
const RECURSION_BYTES: usize = 16 << 10;

/// For what ptxas adds to the frames that the PTX shows, such as those of its own routines for division.
const SPARE_BYTES: usize = 1 << 10;

/// What a kernel's calls mean for its stack.
pub struct Stack<'a> {
    /// The functions that can reach themselves.
    recursive: HashSet<&'a str>,
    /// A bound on the frames of all the functions together.
    frames: usize,
}

impl<'a> Stack<'a> {
    /// `None` where the driver can size the stack by itself. `used` is all that the entry refers to.
    pub fn of(entry: &'a Item<'a>, used: &[&'a Item<'a>]) -> Option<Self> {
        let graph = CallGraph::new(entry, used);
        let reached = graph.reached_from(entry);
        let is_recursive = |function: &&Item| graph.reached_from(function).contains_key(function.name);
        let recursive: HashSet<_> = reached.values().copied().filter(is_recursive).map(|item| item.name).collect();
        let all = || reached.values().copied().chain([entry]);
        let has_indirect_calls = all().any(|item| graph.targets(item).any(|target| target.is_none()));
        (has_indirect_calls || !recursive.is_empty()).then(|| Self { recursive, frames: all().map(frame_bytes).sum() })
    }

    pub fn is_recursive(&self) -> bool {
        !self.recursive.is_empty()
    }

    /// The depth that a check lets pass. Any chain of calls without a repeat does.
    fn depth(&self) -> usize {
        self.frames + RECURSION_BYTES
    }

    /// The stack that the kernel needs. After the last check that passes, each function can be entered once more.
    pub fn bytes(&self) -> usize {
        (if self.is_recursive() { self.depth() } else { 0 }) + self.frames + SPARE_BYTES
    }

    /// The item with the entry's address passed on in every call, and with a check if it is recursive.
    pub fn guard(&self, item: &Item<'a>) -> Item<'a> {
        if item.kind == Kind::Variable {
            return item.clone();
        }
        let (signature, body) = item.signature_and_body();
        let mut lines = signature.to_vec();
        let mut prologue = String::from(".local .align 4 .b8 $here[4];\n.reg .b64 %base;\n");
        if item.kind == Kind::Entry {
            prologue += "mov.u64 %base, $here;";
        } else {
            lines[0] = with_first(&lines[0], ".param .b64 $base");
            prologue += "ld.param.b64 %base, [$base];";
        }
        if self.recursive.contains(item.name) {
            prologue += &format!(
                "\n.reg .b64 %depth;\n.reg .pred %fits;\nmov.u64 %depth, $here;\nsub.s64 %depth, %base, %depth;\n\
                 abs.s64 %depth, %depth;\nsetp.le.s64 %fits, %depth, {};\n@%fits bra $fits;\n\
                 {{\ncall.uni {OVERFLOW}, ();\n}}\n$fits:",
                self.depth()
            );
        }
        for line in body[..1].iter().cloned().chain(Line::all(&prologue)).chain(body[1..].iter().cloned()) {
            if is_call(&line) {
                lines.extend(Line::all(".param .b64 $passed;\nst.param.b64 [$passed], %base;"));
                lines.push(with_first(&line, "$passed"));
            } else if line.code.contains(".callprototype") {
                lines.push(with_first(&line, ".param .b64 _"));
            } else {
                lines.push(line);
            }
        }
        Item { lines, ..*item }
    }
}

fn is_call(line: &Line) -> bool {
    matches!(tokens(&line.code).next(), Some("call" | "call.uni"))
}

/// Puts `first` at the start of the line's last list, which is that of the parameters or the arguments.
fn with_first<'a>(line: &Line, first: &str) -> Line<'a> {
    let (before, after) = line.code.rsplit_once('(').unwrap_or((&line.code, ""));
    let comma = if after.starts_with(')') { "" } else { ", " };
    Line::new(format!("{before}({first}{comma}{after}").trim_end())
}

struct CallGraph<'a> {
    functions: HashMap<&'a str, &'a Item<'a>>,
    /// Those whose address is taken, any of which a call through a pointer may reach.
    pointed_to: Vec<&'a Item<'a>>,
}

impl<'a> CallGraph<'a> {
    fn new(entry: &'a Item<'a>, used: &[&'a Item<'a>]) -> Self {
        let functions = used.iter().filter(|item| item.kind == Kind::Function);
        let functions: HashMap<_, _> = functions.map(|&item| (item.name, item)).collect();
        let lines = used.iter().copied().chain([entry]).flat_map(|item| match item.kind {
            Kind::Variable => &item.lines[..],
            _ => item.signature_and_body().1,
        });
        let names = lines.filter(|line| !is_call(line)).flat_map(|line| tokens(&line.code));
        Self { pointed_to: names.filter_map(|name| functions.get(name).copied()).collect(), functions }
    }

    /// The target of each of the item's calls, or `None` for one through a pointer.
    fn targets(&self, item: &Item) -> impl Iterator<Item = Option<&'a Item<'a>>> {
        let calls = item.lines.iter().filter(|line| is_call(line));
        calls.map(|line| tokens(&line.code).find_map(|name| self.functions.get(name).copied()))
    }

    /// All the functions that one or more calls lead to.
    fn reached_from(&self, start: &Item) -> HashMap<&'a str, &'a Item<'a>> {
        let (mut reached, mut waiting) = (HashMap::new(), Vec::from_iter(self.targets(start)));
        while let Some(target) = waiting.pop() {
            for &callee in target.as_ref().map_or(&self.pointed_to[..], std::slice::from_ref) {
                if reached.insert(callee.name, callee).is_none() {
                    waiting.extend(self.targets(callee));
                }
            }
        }
        reached
    }
}

/// A generous estimate of a function's frame, which only ptxas knows: its local arrays, those that it passes, and twice
/// the registers that it has in use at once, since it may both spill its own and save its caller's.
fn frame_bytes(item: &Item) -> usize {
    let arrays = item.lines.iter().filter(|line| line.code.starts_with(".local") || line.code.starts_with(".param"));
    let arrays = arrays.filter_map(|line| line.code.split_once('[')?.1.split_once(']')?.0.parse::<usize>().ok());
    arrays.sum::<usize>() + 2 * register_bytes(item.lines.iter().map(|line| &*line.code)) + 32
}
