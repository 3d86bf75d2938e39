//! The loops over single bytes that LLVM makes of a long `memcpy` or `memset`, whatever its alignment.
//!
//! ```text
//! $L:
//! add.s64      a, source, i;
//! ld.local.b8  byte, [a+8];        either offset may be missing
//! add.s64      b, target, i;
//! st.local.b8  [b+1], byte;
//! add.s64      i, i, 1;
//! setp.lt.u64  p, i, 1024;
//! mov.b64      x, y;               any number of these, for the block that follows
//! @p bra       $L;
//! ```
//!
//! A kernel that keeps large items in local memory spends most of its time in these. So a call of a faster copy goes in
//! at the top of the loop. It leaves the last byte to the loop, which then sets every register as it would have.

/// A line's opcode and operands, where an address is its register and then its offset, if it has one.
fn words(line: &str) -> Vec<&str> {
    let code = line.split("//").next().unwrap_or_default();
    code.split([' ', '\t', ',', ';', '[', ']', '+']).filter(|word| !word.is_empty()).collect()
}

/// The index and the number of bytes of a loop whose step and test are these lines.
fn counter<'a>(step: &[&'a str], test: &[&str]) -> Option<(&'a str, u64)> {
    let (&["add.s64", index, before, "1"], &["setp.lt.u64", _, tested, len]) = (step, test) else { return None };
    (index == before && index == tested).then_some((index, len.parse().ok()?))
}

/// How many such loops there are in this PTX, between any kinds of memory.
pub fn count(ptx: &str) -> usize {
    let pairs = ptx.lines().zip(ptx.lines().skip(1)).filter(|(_, test)| test.contains("setp.lt.u64"));
    pairs.filter(|(step, test)| counter(&words(step), &words(test)).is_some()).count()
}

/// A crate's PTX, with the call in each loop that copies within local memory.
pub fn widen(ptx: &str) -> String {
    let lines = Vec::from_iter(ptx.lines());
    let mut widened = String::new();
    for (at, line) in lines.iter().enumerate() {
        widened.extend([line, "\n"]);
        if let Some(label) = line.strip_suffix(':') {
            widened.extend(call(label, &lines[at + 1..]));
        }
    }
    widened
}

/// The code to put after `label`, if the lines that follow it are such a loop. `runtime.rs` defines the function.
fn call(label: &str, lines: &[&str]) -> Option<String> {
    let mut lines = lines.iter().map(|line| words(line));
    let mut next = || lines.next().unwrap_or_default();
    let ["add.s64", from, source, source_index] = next()[..] else { return None };
    let (load, sum, store, step, test) = (next(), next(), next(), next(), next());
    let (index, len) = counter(&step, &test)?;
    let (&["ld.local.b8", byte, loaded, ref from_offset @ ..], &["add.s64", to, target, target_index]) =
        (&load[..], &sum[..])
    else {
        return None;
    };
    let ["st.local.b8", stored, ref to_offset @ .., written] = store[..] else { return None };

    // Only the index may carry anything from one turn to the next.
    let (mut read, mut set) = (vec![source, target], vec![from, to, byte]);
    let branch = loop {
        match next()[..] {
            [opcode, to, from] if opcode.starts_with("mov.") => (set.push(to), read.push(from)),
            ref other => break other.join(" "),
        };
    };
    let is_copy = [source_index, target_index, loaded, stored, written] == [index, index, from, to, byte]
        && ![source, target].contains(&index)
        && !set.iter().any(|register| *register == index || read.contains(register))
        && branch == format!("@{} bra {label}", test[1]);

    let address = |name: &str, start: &str, offset: &[&str]| {
        format!(
            ".param .b64 ${name};\nadd.s64 %copy, {start}, {index};\nadd.s64 %copy, %copy, {};\n\
             cvta.local.u64 %copy, %copy;\nst.param.b64 [${name}], %copy;\n",
            offset.first().unwrap_or(&"0")
        )
    };
    let (to, from, last) =
        (address("to", target, to_offset), address("from", source, from_offset), len.checked_sub(1)?);
    is_copy.then(|| {
        format!(
            "{{\n.reg .b64 %copy;\n.reg .b64 %last;\n{to}{from}.param .b64 $len;\nmax.u64 %last, {index}, {last};\n\
             sub.s64 %copy, %last, {index};\nst.param.b64 [$len], %copy;\ncall.uni devvec_copy, ($to, $from, $len);\n\
             mov.b64 {index}, %last;\n}}\n"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOP: &str = "$L1:\n\tadd.s64 \t%rd1, %rd2, %rd3;\n\tld.local.b8 \t%rs1, [%rd1];\n\tadd.s64 \t%rd4, %rd5, %rd3;\n\
        \tst.local.b8 \t[%rd4+8], %rs1;\n\tadd.s64 \t%rd3, %rd3, 1;\n\tsetp.lt.u64 \t%p1, %rd3, 1024;\n\
        \tmov.b64 \t%rd6, %rd5;\n\t@%p1 bra \t$L1;\n";

    #[test]
    fn a_copy_leaves_its_last_byte_to_the_loop() {
        let widened = widen(LOOP);
        let to =
            "add.s64 %copy, %rd5, %rd3;\nadd.s64 %copy, %copy, 8;\ncvta.local.u64 %copy, %copy;\nst.param.b64 [$to]";
        let from =
            "add.s64 %copy, %rd2, %rd3;\nadd.s64 %copy, %copy, 0;\ncvta.local.u64 %copy, %copy;\nst.param.b64 [$from]";
        assert!([to, from, "max.u64 %last, %rd3, 1023;"].iter().all(|code| widened.contains(code)), "{widened}");
        assert!(widened.starts_with("$L1:\n{") && widened.ends_with(&LOOP["$L1:".len()..]), "{widened}");
        assert_eq!(count(LOOP), 1);
    }

    #[test]
    fn other_loops_stay_as_they_are() {
        let changes = [
            ("ld.local", "ld.global"),
            ("[%rd1]", "[%rd2]"),
            ("+8], %rs1", "+8], %rs2"),
            ("%rd3, 1;", "%rd3, 2;"),
            ("1024", "%rd7"),
            ("%rd6, %rd5", "%rd2, %rd5"),
            ("%rd6, %rd5", "%rd3, %rd5"),
            ("mov.b64", "neg.s64"),
            ("@%p1", "@!%p1"),
            ("$L1;", "$L2;"),
        ];
        for (from, to) in changes {
            let other = LOOP.replace(from, to);
            assert_eq!(widen(&other), other);
        }
    }
}
