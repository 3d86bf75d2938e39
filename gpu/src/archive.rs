//! The file that holds one pipeline's kernels. `devvec-build` writes it and `devvec` embeds it.
//!
//! It is one LZMA stream, since the instances of a pipeline have most of their text in common. In it is a run of records,
//! each: the name, the place, the layout fingerprint (u64), whether the kernel can fault (u8), whether it is brief (u8),
//! the stack (u32), the two kinds of scratch (u32 each), the code. Numbers are little-endian, and text follows its length (u32). A file is only ever read by the
//! version of devvec that wrote it.

use std::borrow::Cow;
use std::vec::Vec;

/// How the PTX of every kernel starts.
pub const HEADER: &str = ".version 7.0\n.target sm_75\n";

/// The line that follows the [`HEADER`].
pub const ADDRESS_SIZE: &str = ".address_size 64\n";

/// The line after that in a compact kernel, whose loops the driver's compiler is to leave as they are.
pub const NO_UNROLLING: &str = ".pragma \"nounroll\";\n";

/// Starts a line of PTX that is a comment on older GPUs, and code from `sm_90` on.
pub const SM_90_TAG: &str = "//sm_90 ";

/// Starts a line of PTX that is code only in the variant that reads a length from device memory.
pub const COUNTED_TAG: &str = "//counted ";

/// Starts a line of PTX that is code only in the variants that have a [gate](crate::fault::Gate).
pub const GATED_TAG: &str = "//gated ";

/// Starts a line of PTX that is code only in those that have none.
pub const UNGATED_TAG: &str = "/*ungated*/ ";

/// What a kernel's variant does before its work. Each does all that the one before does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// Nothing.
    Plain,
    /// It waits for the kernel before, which it may overlap, and exits if its [gate](crate::fault::Gate) is shut.
    Gated,
    /// It reads a length from device memory.
    Counted,
}

/// A kernel's PTX as it is compiled for a GPU of this compute capability: in the variant for `sm_90` if that is asked for, and with
/// the lines of this start turned into code.
pub fn adapted(ptx: &str, compute_capability: (u32, u32), is_sm_90: bool, start: Start) -> Cow<'_, str> {
    let variant = is_sm_90.then(|| for_sm_90(ptx)).flatten().map_or(Cow::Borrowed(ptx), Cow::Owned);
    let variant = (compute_capability >= (12, 0)).then(|| for_sm_120(&variant)).flatten().map_or(variant, Cow::Owned);
    let gated = || variant.replace(GATED_TAG, "").replace(UNGATED_TAG, "//");
    match start {
        Start::Plain => variant,
        Start::Gated => gated().into(),
        Start::Counted => gated().replace(COUNTED_TAG, "").into(),
    }
}

/// A kernel's variant for `sm_90` and later, if its PTX has one. It needs a driver for CUDA 12.
fn for_sm_90(ptx: &str) -> Option<std::string::String> {
    let code = ptx.strip_prefix(HEADER).filter(|code| code.contains(SM_90_TAG))?;
    Some(std::format!(".version 8.0\n.target sm_90\n{}", code.replace(SM_90_TAG, "")))
}

/// A kernel's PTX with room for more registers, if it has launch bounds. The same code takes about a quarter more of them
/// from `sm_120` on, where shared memory admits fewer blocks in any case.
fn for_sm_120(ptx: &str) -> Option<std::string::String> {
    let (head, rest) = ptx.split_once(".minnctapersm ")?;
    let (blocks, body) = rest.split_once('\n')?;
    let blocks = blocks.parse::<u32>().ok()?;
    Some(std::format!("{head}.minnctapersm {}\n{body}", blocks - (blocks + 1) / 3))
}

/// One kernel, as a PTX module of its own.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The entry's name.
    pub name: &'a str,
    /// Where in its file the pipeline is, as `LINE:COLUMN`, and then how its module's path must end, such as `::inner`.
    /// This tells apart pipelines of the same text. It is empty for a shipped kernel.
    pub place: &'a str,
    /// The GPU compiler's fingerprint of every type that crosses between host and GPU.
    pub layout: u64,
    /// Whether any path through the kernel raises a fault.
    pub fallible: bool,
    /// Whether each thread's work is bounded, as it is with no loop over the data.
    pub brief: bool,
    /// The bytes of stack that each thread needs if the driver cannot work that out, and else zero.
    pub stack: u32,
    /// The bytes of shared memory that a block kernel's operations need for each warp: those of the block, and those of a warp.
    pub scratch: [u32; 2],
    /// The PTX.
    pub code: &'a [u8],
}

impl Record<'_> {
    /// Appends this record to a file's bytes.
    pub fn write(&self, file: &mut Vec<u8>) {
        put_sized(file, self.name.as_bytes());
        put_sized(file, self.place.as_bytes());
        file.extend(self.layout.to_le_bytes());
        file.extend([self.fallible, self.brief].map(u8::from));
        file.extend([self.stack, self.scratch[0], self.scratch[1]].map(u32::to_le_bytes).as_flattened());
        put_sized(file, self.code);
    }

    /// Whether this was built with its loops rolled and its items in local memory, since it came out too long otherwise.
    pub fn is_compact(&self) -> bool {
        self.code.starts_with([HEADER, ADDRESS_SIZE, NO_UNROLLING].concat().as_bytes())
    }

    /// Whether this was compiled from the pipeline at this line and column of its file, in this module.
    pub fn is_from(&self, line: u32, column: u32, module_path: &str) -> bool {
        let (position, module) = self.place.split_at(self.place.find("::").unwrap_or(self.place.len()));
        self.place.is_empty() || (position == std::format!("{line}:{column}") && module_path.ends_with(module))
    }
}

fn put_sized(file: &mut Vec<u8>, bytes: &[u8]) {
    file.extend((bytes.len() as u32).to_le_bytes());
    file.extend(bytes);
}

/// The records of a file, up to its end or its first damaged one.
pub fn records(mut file: &[u8]) -> impl Iterator<Item = Record<'_>> {
    core::iter::from_fn(move || {
        let name = str::from_utf8(take_sized(&mut file)?).ok()?;
        let place = str::from_utf8(take_sized(&mut file)?).ok()?;
        let layout = u64::from_le_bytes(take(&mut file)?);
        let [fallible, brief] = take(&mut file)?.map(|flag| flag != 0);
        let mut number = || take(&mut file).map(u32::from_le_bytes);
        let (stack, scratch) = (number()?, [number()?, number()?]);
        Some(Record { name, place, layout, fallible, brief, stack, scratch, code: take_sized(&mut file)? })
    })
}

fn take<const N: usize>(file: &mut &[u8]) -> Option<[u8; N]> {
    file.split_off(..N)?.try_into().ok()
}

fn take_sized<'a>(file: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_le_bytes(take(file)?);
    file.split_off(..len as usize)
}

#[test]
fn only_the_least_number_of_blocks_is_loosened() {
    let ptx = |blocks| std::format!("{HEADER}.maxntid 128,1,1\n.minnctapersm {blocks}\n{{\nret;\n}}\n");
    for (blocks, loosened) in [(1, 1), (2, 1), (3, 2), (7, 5)] {
        assert_eq!(for_sm_120(&ptx(blocks)), Some(ptx(loosened)));
    }
    assert_eq!(for_sm_120(HEADER), None);
}
