//! Gives a kernel its gated variant, which a deferred call launches.
//!
//! Each thread of that variant waits for the kernel before, may let the next one start, looks at the alarm, and exits if that has
//! been raised. A short kernel spends about a third of its time on its parameter and its addresses, so these steps come as late as
//! they can, and that work overlaps the kernel before:
//!
//! - The wait and the look come before the first statement on each path that does more than compute in registers. Until then a
//!   thread is *early*. An exit counts too, so a kernel that has ended has waited, and so have all before it.
//! - The exit comes after the loads that follow at once, as far as no loaded value goes into their addresses. They are loads that
//!   the thread would make whatever memory holds, and they share the look's trip to the L2 cache.
//!
//! A thread faults only within a call, so before each it puts the deferred call's number in the alarm, for the report.

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use devvec_gpu::archive::{COUNTED_TAG, GATED_TAG, SM_90_TAG, UNGATED_TAG};
use devvec_gpu::fault::Alarm;
use devvec_gpu::program::Header;

use super::parse::{Item, Line};
use super::statement::{Statement, statements};

const EXIT: &str = "@%shut exit;";

/// Whether each statement runs before the gate. A label does only if every way to it does, so no loop is early.
fn early(statements: &[Statement]) -> Vec<bool> {
    let mut unseen = HashMap::<&str, usize>::new();
    for statement in statements.iter().filter(|statement| statement.label().is_none()) {
        statement
            .tokens()
            .filter(|token| token.starts_with('$'))
            .for_each(|label| *unseen.entry(label).or_default() += 1);
    }
    let (mut is_early, mut is_reached) = (true, true);
    Vec::from_iter(statements.iter().map(|statement| {
        if let Some(label) = statement.label() {
            is_early = (is_early || !is_reached) && unseen.get(label).is_none_or(|&branches| branches == 0);
        } else if let Some(target) = statement.target() {
            unseen.entry(target).and_modify(|branches| *branches -= usize::from(is_early));
        } else {
            // The counted variant has a gate of its own before it reads the count.
            is_early &= statement.is_pure() || statement.0[0].code.starts_with(COUNTED_TAG);
        }
        is_reached = statement.falls_through();
        is_early
    }))
}

/// How many of the statements after a look may run before the exit.
fn speculated(statements: &[Statement]) -> usize {
    let (mut from_memory, mut count) = (HashSet::new(), 0);
    for (at, statement) in statements.iter().enumerate() {
        let depends = statement.registers().any(|register| from_memory.contains(register));
        match statement.loaded() {
            Some(registers) if !depends => {
                from_memory.extend(registers);
                count = at + 1;
            }
            _ if statement.label().is_none() && !statement.is_pure() => break,
            _ if depends => from_memory.extend(statement.registers()),
            _ => {}
        }
    }
    count
}

fn tagged<'a>(tag: &str, code: &str) -> Line<'a> {
    Line::new(&format!("{tag}{code}"))
}

/// The operand for the field of the entry's [`Header`] at this offset.
fn field(entry: &Item, offset: usize) -> String {
    format!("[{}_param_0+{offset}]", entry.name)
}

/// Opens a block in which `g` is the address of the alarm, and `p` says whether there is one.
fn find_alarm(entry: &Item) -> String {
    let gate = field(entry, offset_of!(Header, gate));
    format!("{{ .reg .pred p, q; .reg .b32 a, b; .reg .b64 g; ld.param.b64 g, {gate}; setp.ne.b64 p, g, 0;")
}

/// Waits for the kernel before, and sets `%shut` from the alarm.
fn look<'a>(entry: &Item, tag: &str) -> [Line<'a>; 3] {
    let (lets, raised) = (field(entry, offset_of!(Header, lets_next_start)), offset_of!(Alarm, raised));
    let lines = [
        format!("{} ld.param.b32 b, {lets}; setp.ne.b32 q, b, 0;", find_alarm(entry)),
        format!("{SM_90_TAG}griddepcontrol.wait; @q griddepcontrol.launch_dependents;"),
        format!("mov.b32 a, 0; @p ld.global.b32 a, [g+{raised}]; setp.ne.b32 %shut, a, 0; }}"),
    ];
    lines.map(|code| tagged(tag, &code))
}

/// Puts the deferred call's number in the alarm. A function that returns is called so often that a store each time would outlast
/// it, so this first looks whether the number is there.
fn note_call<'a>(entry: &Item) -> Line<'a> {
    let (start, own, noted) = (find_alarm(entry), field(entry, offset_of!(Header, call)), offset_of!(Alarm, call));
    let code = format!(
        "{start} ld.param.b32 b, {own}; mov.b32 a, b; @p ld.global.b32 a, [g+{noted}]; setp.ne.b32 q, a, b; \
         @q st.global.b32 [g+{noted}], b; }}"
    );
    tagged(GATED_TAG, &code)
}

/// The entry with the lines of its gated variant.
pub fn gated<'a>(entry: &Item<'a>, is_fallible: bool) -> Item<'a> {
    let (signature, [open, body @ .., close]) = entry.signature_and_body() else { return entry.clone() };
    let statements = statements(body);
    let early = early(&statements);
    let early_targets: HashSet<_> = statements
        .iter()
        .zip(&early)
        .filter_map(|(statement, &is_early)| statement.target().filter(|_| is_early))
        .collect();
    let late_labels: HashSet<_> = statements
        .iter()
        .zip(&early)
        .filter_map(|(statement, &is_early)| statement.label().filter(|_| !is_early))
        .collect();

    let mut lines = [signature, std::slice::from_ref(open)].concat();
    lines.push(tagged(GATED_TAG, ".reg .pred %shut;"));
    let (mut arrives_early, mut exits) = (true, Vec::new());
    for (at, statement) in statements.iter().enumerate() {
        // An early branch to a late label goes to a look in front of it, which late threads jump over.
        let landing = statement.label().filter(|label| !early[at] && early_targets.contains(label));
        if exits.contains(&at) {
            lines.push(tagged(GATED_TAG, EXIT));
        }
        if let Some(label) = landing {
            if !arrives_early {
                lines.push(tagged(GATED_TAG, &format!("bra {label};")));
            }
            lines.push(Line::new(&format!("{label}_early:")));
        }
        if !early[at] && (arrives_early || landing.is_some()) {
            lines.extend(look(entry, GATED_TAG));
            match speculated(&statements[at..]) {
                0 => lines.push(tagged(GATED_TAG, EXIT)),
                count => exits.push(at + count),
            }
        }
        if statement.0[0].code.starts_with(COUNTED_TAG) && !statement.is_pure() {
            lines.extend(look(entry, COUNTED_TAG).into_iter().chain([tagged(COUNTED_TAG, EXIT)]));
        }
        if is_fallible && statement.is_call() {
            lines.push(note_call(entry));
        }
        let code = &statement.0[0].code;
        if let Some(target) = statement.target().filter(|target| early[at] && late_labels.contains(target)) {
            lines.push(Line::new(&code.replace(target, &format!("{target}_early"))));
        } else if exits.iter().any(|&exit| exit > at) && code.starts_with("ld.global.nc.") {
            // Only the exit keeps ptxas from moving a read-only load to before the wait.
            lines.extend([tagged(UNGATED_TAG, code), tagged(GATED_TAG, &code.replacen(".nc", "", 1))]);
        } else {
            lines.extend_from_slice(statement.0);
        }
        arrives_early = early[at] && statement.falls_through();
    }
    lines.push(close.clone());
    Item { lines, ..*entry }
}
