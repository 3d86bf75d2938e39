//! The generated rows. `tables.rs` lists what can be combined, and `cover.rs` picks the combinations.
//!
//! A *case* is a built-in with its types and operator, such as `scan/inclusive/max/u64`. Each side compiles a function
//! for it, here `inclusive<Max, u64>` in the family's file. A *shape* is the parameters that a case takes at run time.
//! The build script includes this module, so it uses only `std`.

mod cover;
#[rustfmt::skip]
mod tables;

use std::collections::BTreeMap;

use cover::Uses;

/// The least ratio of a row that has no target of its own.
pub const LEVEL: f64 = 0.97;

/// The items in a large input.
const LARGE: usize = 100_000_000;

/// The bytes in a small input, which with its output and scratch fits the L2 cache.
const CACHED_BYTES: usize = 8_000_000;

/// CUB gives each segment a block, and takes too long for more than these.
const MOST_SEGMENTS: usize = 10_000_000;

/// The name of a run-time parameter, and its values.
type Axis = (&'static str, &'static [&'static str]);

struct Family {
    name: &'static str,
    works: &'static [Work],
}

impl Family {
    const fn new(name: &'static str, works: &'static [Work]) -> Self {
        Self { name, works }
    }
}

/// A built-in, and how many of its combinations are measured.
struct Work {
    name: &'static str,
    cases: usize,
    types: &'static [&'static [&'static str]],
    shapes_per_case: usize,
    shapes: &'static [Axis],
    target: f64,
    most_items: usize,
    is_heaviest: bool,
}

impl Work {
    /// So many cases, each with one value from each list of `types`.
    const fn new(name: &'static str, cases: usize, types: &'static [&'static [&'static str]]) -> Self {
        let (target, most_items) = (LEVEL, LARGE);
        Self { name, cases, types, shapes_per_case: 1, shapes: &[], target, most_items, is_heaviest: false }
    }

    const fn shapes(self, shapes_per_case: usize, shapes: &'static [Axis]) -> Self {
        Self { shapes_per_case, shapes, ..self }
    }

    const fn target(self, target: f64) -> Self {
        Self { target, ..self }
    }

    /// Makes the large input smaller, for work that is slow on both sides.
    const fn at_most(self, most_items: usize) -> Self {
        Self { most_items, ..self }
    }

    /// Marks the work whose first call is timed for its family.
    const fn heaviest(self) -> Self {
        Self { is_heaviest: true, ..self }
    }

    fn entries(&self, family: &'static str, type_uses: &mut Uses, shape_uses: &mut Uses) -> Vec<Entry> {
        let mut types = cover::product(self.types.iter().map(|axis| axis.iter().map(|&name| name.into()).collect()));
        types.retain(|names| {
            !(names.len() > 1 && names[0].starts_with("bit-") && names[names.len() - 1].starts_with('f'))
        });
        let setting = |&(name, values): &Axis| values.iter().map(|value| format!("{name}={value}")).collect();
        let (shapes, mut own_uses) = (cover::product(self.shapes.iter().map(setting)), Uses::default());

        let mut entries = Vec::new();
        for types in cover::pick(types, self.cases, &mut Uses::default(), type_uses) {
            let case = [&[family.into(), self.name.into()], &types[..]].concat().join("/");
            let candidates = shapes.iter().map(|shape| [&shape[..], &types].concat()).collect();
            for picked in cover::pick(candidates, self.shapes_per_case, &mut own_uses, shape_uses) {
                let shape = picked[..self.shapes.len()].join(" ");
                let sizes = [self.large_size(&shape), CACHED_BYTES / item_bytes(&case)];
                let (case, target, is_heaviest) = (case.clone(), self.target, self.is_heaviest);
                entries.push(Entry { family, case, shape, sizes, target, is_heaviest });
            }
        }
        entries
    }

    fn large_size(&self, shape: &str) -> usize {
        let length = shape.split(' ').find_map(|setting| setting.strip_prefix("length=")?.parse::<usize>().ok());
        length.map_or(LARGE, |length| length * MOST_SEGMENTS).min(self.most_items)
    }
}

/// The bytes of one item of each type that a case names. One that names none has records of up to 16 bytes.
pub fn item_bytes(case: &str) -> usize {
    let bytes = |name: &str| Some(name[1..].parse::<usize>().ok()? / if name.starts_with('b') { 1 } else { 8 });
    case.split('/').filter_map(bytes).reduce(|sum, bytes| sum + bytes).unwrap_or(16)
}

/// A case in one shape.
pub struct Entry {
    /// The first part of the case's name.
    pub family: &'static str,
    /// The name that both sides know the function by.
    pub case: String,
    /// Settings such as `run=16`, with spaces between them.
    pub shape: String,
    /// A large number of items, and one that fits the cache.
    pub sizes: [usize; 2],
    /// The least ratio of the peer's time to ours.
    pub target: f64,
    /// Whether its work is the one of its family with the most code to compile.
    pub is_heaviest: bool,
}

/// The names of the families, in the order of their rows.
pub fn families() -> impl Iterator<Item = &'static str> {
    tables::FAMILIES.iter().map(|family| family.name)
}

/// Every generated row, by family.
pub fn entries() -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for family in tables::FAMILIES {
        let (mut type_uses, mut shape_uses) = (Uses::default(), Uses::default());
        for entry in family.works.iter().flat_map(|work| work.entries(family.name, &mut type_uses, &mut shape_uses)) {
            if !entries.iter().any(|known| (&known.case, &known.shape) == (&entry.case, &entry.shape)) {
                entries.push(entry);
            }
        }
    }
    entries
}

/// Each case's name, and its function as C++ spells it.
pub fn cases() -> BTreeMap<String, String> {
    entries().into_iter().map(|entry| (entry.case.clone(), function(&entry.case))).collect()
}

fn function(case: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let argument = |name: &str| match name[1..].parse::<u8>() {
        Ok(_) if !name.starts_with('b') => name.to_owned(),
        _ => name.split('-').map(capitalised).collect(),
    };
    let mut parts = case.split('/').skip(1);
    let name = parts.next().unwrap_or_default().replace('-', "_");
    let arguments: Vec<String> = parts.map(argument).collect();
    if arguments.is_empty() { name } else { format!("{name}<{}>", arguments.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_of_a_family_is_in_one_of_its_rows() {
        let entries = entries();
        for family in tables::FAMILIES {
            let of_family = || entries.iter().filter(|entry| entry.family == family.name);
            assert!(of_family().any(|entry| entry.is_heaviest), "{}", family.name);
            for (name, values) in family.works.iter().flat_map(|work| work.shapes) {
                for setting in values.iter().map(|value| format!("{name}={value}")) {
                    let is_used = of_family().any(|entry| entry.shape.split(' ').any(|used| used == setting));
                    assert!(is_used, "{} lacks {setting}", family.name);
                }
            }
        }
    }

    #[test]
    fn a_name_gives_its_function_and_its_bytes() {
        assert_eq!(
            function("merge/set-pairs/symmetric-difference/f32/b12"),
            "set_pairs<SymmetricDifference, f32, B12>"
        );
        assert_eq!(function("merge-sort/by-field"), "by_field");
        assert_eq!(item_bytes("by-key/reduce/bit-or/u8/i64"), 9);
    }
}
