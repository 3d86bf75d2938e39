//! Finds the kernels in which no thread can run for long, whatever the data are.

use std::collections::HashMap;

use super::parse::Item;
use super::statement::statements;

/// Whether the entry calls no function that returns, and has no loop but those that are marked as having few rounds.
pub fn is_brief(entry: &Item) -> bool {
    let (_, [_, body @ .., _]) = entry.signature_and_body() else { return false };
    let statements = statements(body);
    let labels: HashMap<_, _> = statements.iter().zip(0..).filter_map(|(line, at)| Some((line.label()?, at))).collect();
    let mut successors = Vec::new();
    for (at, statement) in statements.iter().enumerate() {
        let next = (statement.falls_through() && at + 1 < statements.len()).then_some(at + 1);
        let target = statement.target().and_then(|target| labels.get(target).copied());
        let returns = next.is_some_and(|next| !matches!(statements[next].tokens().next(), Some("trap" | "exit")));
        let branches = statement.opcodes().any(|opcode| opcode.starts_with("bra") || opcode.starts_with("brx"));
        if (statement.is_call() && returns) || (branches && target.is_none()) {
            return false;
        }
        let is_marked = statement.0.iter().any(|line| line.note == Some("few_rounds"));
        successors.push(if is_marked { [None; 2] } else { [next, target] });
    }

    // Statements that nothing leads to are taken away in turn. What is left then is in a loop, or after one.
    let mut ways_in = vec![0usize; statements.len()];
    successors.iter().flatten().flatten().for_each(|&to| ways_in[to] += 1);
    let mut free = Vec::from_iter((0..statements.len()).filter(|&at| ways_in[at] == 0));
    while let Some(at) = free.pop() {
        for to in successors[at].into_iter().flatten() {
            ways_in[to] -= 1;
            free.extend((ways_in[to] == 0).then_some(to));
        }
    }
    ways_in.iter().all(|&ways| ways == 0)
}
