//! What the generated rows are drawn from: each family's built-ins, with the types and shapes that they are tried on.

use super::{Axis, Family, Work};

// The axes that are fixed when a case is compiled.

const NUMBERS: &[&str] = &["u8", "i16", "u32", "i32", "u64", "i64", "f32", "f64"];
/// Items that only move, of 1 to 16 bytes.
const ITEMS: &[&str] = &["u8", "u16", "u32", "u64", "b12", "b16"];
const OPERATORS: &[&str] = &["sum", "product", "min", "max", "bit-and", "bit-or", "bit-xor"];
const SUM: &[&str] = &["sum"];
/// A type, and a wider one that it is summed in.
const WIDENINGS: &[&str] = &["u8/u32", "u8/u64", "i16/i64", "u32/u64", "i32/i64", "f32/f64"];
const INDICES: &[&str] = &["u32", "i64"];
const SETS: &[&str] = &["union", "intersection", "difference", "symmetric-difference"];

// The axes that are parameters at run time. README.md says what each means.

const OFFSET: Axis = ("offset", &["0", "1"]);
const RESULT: Axis = ("result", &["device", "host"]);
const KEPT: Axis = ("kept", &["1", "10", "50", "90", "99"]);
const OUTPUT: Axis = ("output", &["given", "new"]);
const RUN: Axis = ("run", &["1", "3", "16", "100", "10000", "1000000"]);
const LENGTH: Axis = ("length", &["1", "3", "10", "32", "100", "1000", "30000", "1000000"]);
const SEGMENTS: Axis = ("segments", &["offsets", "even", "unchecked"]);
const POWER_LAW: Axis = ("segments", &["power-law"]);
const BINS: Axis = ("bins", &["10", "256", "2000", "20000", "100000"]);
const SAMPLES: Axis = ("samples", &["uniform", "skewed", "equal"]);
const FOUND_AT: Axis = ("found-at", &["1", "50", "100"]);
const TABLE: Axis = ("table", &["16", "1000", "100000", "10000000"]);
const NEEDLES: Axis = ("needles", &["uniform", "sorted"]);
const ORIGINS: Axis = ("indices", &["random", "nearby", "ordered", "few"]);
const TARGETS: Axis = ("indices", &["random", "nearby", "ordered"]);
const UNIFORM: Axis = ("keys", &["uniform"]);
const KEYS: Axis = ("keys", &["uniform", "skewed", "few", "narrow", "sorted", "reversed"]);
const K: Axis = ("k", &["1", "32", "1000", "100000"]);
const LEFT: Axis = ("left", &["50", "5"]);
const COPIES: Axis = ("copies", &["0", "1", "100"]);

/// The least ratio of a gather or scatter that checks its indices before it writes.
const CHECKING: f64 = 0.7;

pub const FAMILIES: &[Family] = &[
    Family::new("fill-copy", &[
        Work::new("fill", 6, &[ITEMS]).shapes(2, &[OFFSET]),
        Work::new("copy", 6, &[ITEMS]).shapes(2, &[OFFSET]).heaviest(),
    ]),
    Family::new("map", &[
        Work::new("sequence", 5, &[NUMBERS]).heaviest(),
        Work::new("replace", 4, &[NUMBERS]).shapes(1, &[("share", &["1", "50"])]),
        Work::new("swap", 4, &[ITEMS]),
    ]),
    Family::new("reduce", &[
        Work::new("reduce", 14, &[OPERATORS, NUMBERS]).shapes(1, &[RESULT]),
        Work::new("sum-as", 3, &[WIDENINGS]).shapes(1, &[RESULT]),
        Work::new("minmax", 3, &[NUMBERS]).shapes(1, &[RESULT]),
        Work::new("argmin", 3, &[NUMBERS]).shapes(1, &[RESULT]).heaviest(),
        Work::new("argmax", 2, &[NUMBERS]).shapes(1, &[RESULT]),
        Work::new("count", 2, &[NUMBERS]).shapes(1, &[RESULT]),
        Work::new("dot", 3, &[NUMBERS]).shapes(1, &[RESULT]),
        Work::new("equals", 2, &[NUMBERS]).shapes(1, &[RESULT]),
    ]),
    Family::new("scan", &[
        Work::new("inclusive", 6, &[SUM, NUMBERS]),
        Work::new("inclusive", 8, &[OPERATORS, NUMBERS]).heaviest(),
        Work::new("exclusive", 7, &[OPERATORS, NUMBERS]),
        Work::new("sum-as", 3, &[WIDENINGS]),
        Work::new("difference", 3, &[NUMBERS]),
    ]),
    Family::new("select", &[
        Work::new("range", 5, &[NUMBERS]).shapes(2, &[KEPT, OUTPUT]),
        Work::new("retain", 2, &[NUMBERS]).shapes(1, &[KEPT]),
        Work::new("partition", 3, &[NUMBERS]).shapes(1, &[KEPT]).heaviest(),
        Work::new("mask", 6, &[ITEMS]).shapes(1, &[KEPT, OUTPUT]),
        Work::new("partition-mask", 3, &[ITEMS]).shapes(1, &[KEPT]),
        Work::new("nonzero", 2, &[NUMBERS]).shapes(2, &[KEPT]),
        Work::new("dedup", 3, &[NUMBERS]).shapes(2, &[RUN]),
    ]),
    Family::new("by-key", &[
        Work::new("reduce", 3, &[SUM, NUMBERS, NUMBERS]).shapes(2, &[RUN]),
        Work::new("reduce", 5, &[OPERATORS, NUMBERS, NUMBERS]).shapes(1, &[RUN]).heaviest(),
        Work::new("inclusive", 2, &[SUM, NUMBERS, NUMBERS]).shapes(2, &[RUN]),
        Work::new("inclusive", 3, &[OPERATORS, NUMBERS, NUMBERS]).shapes(1, &[RUN]),
        Work::new("exclusive", 3, &[OPERATORS, NUMBERS, NUMBERS]).shapes(1, &[RUN]),
        Work::new("run-lengths", 3, &[NUMBERS]).shapes(2, &[RUN]),
        Work::new("run-starts", 2, &[NUMBERS]).shapes(1, &[RUN]),
        Work::new("dedup", 4, &[NUMBERS, ITEMS]).shapes(1, &[RUN]),
    ]),
    Family::new("segmented-reduce", &[
        Work::new("reduce", 3, &[SUM, NUMBERS]).shapes(3, &[LENGTH, SEGMENTS]),
        Work::new("reduce", 5, &[OPERATORS, NUMBERS]).shapes(2, &[LENGTH, SEGMENTS]).heaviest(),
        Work::new("reduce", 1, &[SUM, NUMBERS]).shapes(1, &[POWER_LAW]),
        Work::new("rows", 4, &[OPERATORS, NUMBERS]).shapes(2, &[LENGTH]),
    ]),
    Family::new("segmented-scan", &[
        Work::new("inclusive", 2, &[SUM, NUMBERS]).shapes(3, &[LENGTH, SEGMENTS]),
        Work::new("inclusive", 2, &[OPERATORS, NUMBERS]).shapes(2, &[LENGTH, SEGMENTS]).heaviest(),
        Work::new("exclusive", 3, &[OPERATORS, NUMBERS]).shapes(2, &[LENGTH, SEGMENTS]),
        Work::new("inclusive", 1, &[SUM, NUMBERS]).shapes(1, &[POWER_LAW]),
    ]),
    Family::new("histogram", &[
        Work::new("even", 8, &[NUMBERS]).shapes(2, &[BINS, SAMPLES]).heaviest(),
        Work::new("edges", 4, &[NUMBERS]).shapes(2, &[BINS, SAMPLES]),
    ]),
    Family::new("search", &[
        Work::new("position", 3, &[NUMBERS]).shapes(1, &[FOUND_AT]),
        Work::new("mismatch", 2, &[NUMBERS]).shapes(1, &[FOUND_AT]),
        Work::new("sorted-len", 2, &[NUMBERS]).shapes(1, &[FOUND_AT]),
        Work::new("lower-bounds", 4, &[NUMBERS]).shapes(2, &[TABLE, NEEDLES]).at_most(30_000_000).heaviest(),
        Work::new("upper-bounds", 2, &[NUMBERS]).shapes(2, &[TABLE, NEEDLES]).at_most(30_000_000),
        Work::new("contains-each", 2, &[NUMBERS]).shapes(2, &[TABLE, NEEDLES]).at_most(30_000_000),
    ]),
    Family::new("arrange", &[
        Work::new("gather", 6, &[ITEMS]).shapes(2, &[ORIGINS]),
        Work::new("scatter", 6, &[ITEMS]).shapes(1, &[TARGETS]),
        Work::new("checking-gather", 6, &[ITEMS, INDICES]).shapes(1, &[ORIGINS, OUTPUT]).target(CHECKING),
        Work::new("checking-scatter", 6, &[ITEMS, INDICES]).shapes(1, &[TARGETS]).target(CHECKING),
        Work::new("expand", 3, &[ITEMS]).shapes(2, &[RUN]).heaviest(),
        Work::new("reverse", 4, &[ITEMS]),
        Work::new("rotate", 2, &[ITEMS]),
        Work::new("shuffle", 1, &[&["u32", "u64"]]),
    ]),
    Family::new("radix-sort", &[
        Work::new("keys", 8, &[NUMBERS]).shapes(1, &[UNIFORM]),
        Work::new("keys", 8, &[NUMBERS]).shapes(1, &[KEYS]),
        Work::new("descending", 1, &[NUMBERS]).shapes(2, &[KEYS]),
        Work::new("pairs", 2, &[&["u32/u32", "u64/u64"]]).shapes(1, &[UNIFORM]).heaviest(),
        Work::new("pairs", 6, &[NUMBERS, ITEMS]).shapes(2, &[KEYS]),
        Work::new("argsort", 2, &[NUMBERS]).shapes(2, &[KEYS]),
        Work::new("by-field", 1, &[]),
    ]),
    Family::new("top-k", &[
        Work::new("keys", 5, &[NUMBERS]).shapes(2, &[K, KEYS]),
        Work::new("indices", 2, &[NUMBERS]).shapes(2, &[K, KEYS]).heaviest(),
        Work::new("kth", 2, &[NUMBERS]).shapes(2, &[K, KEYS]),
    ]),
    Family::new("segmented-sort", &[
        Work::new("keys", 4, &[NUMBERS]).shapes(3, &[LENGTH, SEGMENTS]).at_most(50_000_000),
        Work::new("pairs", 3, &[NUMBERS, ITEMS]).shapes(3, &[LENGTH, SEGMENTS]).at_most(50_000_000).heaviest(),
    ]),
    Family::new("merge", &[
        Work::new("keys", 5, &[NUMBERS]).shapes(1, &[LEFT, COPIES]),
        Work::new("pairs", 6, &[NUMBERS, ITEMS]).shapes(1, &[LEFT, COPIES]),
        Work::new("set", 4, &[SETS, NUMBERS]).shapes(2, &[LEFT, COPIES]),
        Work::new("set-pairs", 4, &[SETS, NUMBERS, ITEMS]).shapes(1, &[LEFT, COPIES]).heaviest(),
    ]),
    Family::new("merge-sort", &[
        Work::new("numbers", 4, &[&["i16", "u32", "u64", "f32"]]).shapes(2, &[KEYS]),
        Work::new("by-field", 1, &[]),
        Work::new("records", 1, &[]).heaviest(),
    ]),
];
