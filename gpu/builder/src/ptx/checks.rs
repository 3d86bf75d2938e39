//! Puts a branch around each call of a function that only raises a fault, if its first two arguments differ.
//!
//! LLVM sinks arithmetic past any branch that it can see, while the loads from shared memory that feed it stay behind. With a check
//! at each barrier, all the operands of a tile would wait in registers for the last barrier of a loop, and spill. So LLVM is shown a
//! plain call.

use std::collections::HashSet;

use anyhow::{Context, Ok, Result};

use super::parse::{Item, Line};
use super::statement::statements;

pub fn branch_around_all(items: &mut [Item]) -> Result<()> {
    let checks: HashSet<_> = items.iter().filter(|item| item.note("check").is_some()).map(|item| item.name).collect();
    let mut count = 0;
    for item in items.iter_mut().filter(|_| !checks.is_empty()) {
        let (signature, [open, body @ .., close]) = item.signature_and_body() else { continue };
        let mut lines = [signature, std::slice::from_ref(open)].concat();
        for statement in statements(body) {
            if !(statement.is_call() && statement.tokens().any(|token| checks.contains(token))) {
                lines.extend_from_slice(statement.0);
                continue;
            }
            // LLVM may have put code among the arguments whose results are used after the call too.
            let is_of_call =
                |line: &Line| ["{", "}", ".param", "st.param", "call"].iter().any(|start| line.code.starts_with(start));
            let (call, rest): (Vec<_>, Vec<_>) = statement.0.iter().cloned().partition(is_of_call);
            let argument = |place: &str| {
                let store = call.iter().filter_map(Line::instruction).find(|store| store.operands[0] == place);
                Ok(store.with_context(|| format!("a check in `{}` lacks an argument", item.name))?.operands[1])
            };
            let operands = [argument("[param0]")?, argument("[param1]")?].join(", ");
            count += 1;
            lines.extend(rest);
            lines.extend(Line::all(&format!(
                ".reg .pred %met{count};\nsetp.eq.b32 %met{count}, {operands};\n@%met{count} bra $L_met{count};"
            )));
            lines.extend(call);
            lines.extend(Line::all(&format!("exit;\n$L_met{count}:")));
        }
        lines.push(close.clone());
        item.lines = lines;
    }
    Ok(())
}

#[test]
fn only_the_call_is_skipped() {
    let ptx = ".func check()\n{\n// devvec.check\nret;\n}\n.entry kernel()\n{\n{ // callseq 0\n\
               .param .b32 param0, param1;\nselp.b32 %r2, 1, 0, %p1;\nst.param.b32 [param0], %r2;\n\
               st.param.b32 [param1], 7;\ncall.uni check, (param0, param1);\n}\nret;\n}\n";
    let mut items = super::parse::items(ptx).unwrap();
    branch_around_all(&mut items).unwrap();
    assert_eq!(
        Vec::from_iter(items[1].lines.iter().map(|line| &*line.code)).join(" "),
        ".entry kernel() { selp.b32 %r2, 1, 0, %p1; .reg .pred %met1; setp.eq.b32 %met1, %r2, 7; @%met1 bra $L_met1; \
         { .param .b32 param0, param1; st.param.b32 [param0], %r2; st.param.b32 [param1], 7; call.uni check, (param0, param1); } \
         exit; $L_met1: ret; }"
    );
}
