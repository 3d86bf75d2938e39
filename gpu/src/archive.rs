//! The file that holds one pipeline's kernels. `devvec-build` writes it and `devvec` embeds it.
//!
//! It is one LZMA stream, since the instances of a pipeline have most of their text in common. In it is a run of records,
//! each: the name's length (u32), the name, the layout fingerprint (u64), whether the kernel
//! can fault (u8), the code's length (u32), the code. Numbers are little-endian. A file is only ever read by the
//! version of devvec that wrote it.

use std::vec::Vec;

/// One kernel, as a PTX module of its own.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The entry's name.
    pub name: &'a str,
    /// The GPU compiler's fingerprint of every type that crosses between host and GPU.
    pub layout: u64,
    /// Whether any path through the kernel raises a fault.
    pub fallible: bool,
    /// The PTX.
    pub code: &'a [u8],
}

impl Record<'_> {
    /// Appends this record to a file's bytes.
    pub fn write(&self, file: &mut Vec<u8>) {
        file.extend((self.name.len() as u32).to_le_bytes());
        file.extend(self.name.as_bytes());
        file.extend(self.layout.to_le_bytes());
        file.push(self.fallible.into());
        file.extend((self.code.len() as u32).to_le_bytes());
        file.extend(self.code);
    }
}

/// The records of a file, up to its end or its first damaged one.
pub fn records(mut file: &[u8]) -> impl Iterator<Item = Record<'_>> {
    core::iter::from_fn(move || {
        let name = str::from_utf8(take_sized(&mut file)?).ok()?;
        let layout = u64::from_le_bytes(take(&mut file)?);
        let [fallible] = take(&mut file)?;
        Some(Record { name, layout, fallible: fallible != 0, code: take_sized(&mut file)? })
    })
}

fn take<const N: usize>(file: &mut &[u8]) -> Option<[u8; N]> {
    file.split_off(..N)?.try_into().ok()
}

fn take_sized<'a>(file: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_le_bytes(take(file)?);
    file.split_off(..len as usize)
}
