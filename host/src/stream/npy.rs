//! The header of NumPy's `.npy` format. `npyz` parses it, once its size and nesting are known to be sane.

use std::fs::File;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::file;
use crate::backend::unwind;
use crate::{Error, Number, Result};

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy itself refuses headers above 10,000 bytes.
const LONGEST_HEADER: usize = 1 << 16;

/// The size of the headers that are written here. Any length fits, so the items can be written before it is known.
pub const WRITTEN_SIZE: usize = 128;

/// The [`Number`]s, by NumPy's letter and their size.
const TYPES: [(TypeChar, usize, &str); 10] = [
    (TypeChar::Uint, 1, "u8"),
    (TypeChar::Uint, 2, "u16"),
    (TypeChar::Uint, 4, "u32"),
    (TypeChar::Uint, 8, "u64"),
    (TypeChar::Int, 1, "i8"),
    (TypeChar::Int, 2, "i16"),
    (TypeChar::Int, 4, "i32"),
    (TypeChar::Int, 8, "i64"),
    (TypeChar::Float, 4, "f32"),
    (TypeChar::Float, 8, "f64"),
];

fn letter<T: Number>() -> TypeChar {
    match (T::IS_FLOAT, T::IS_SIGNED) {
        (true, _) => TypeChar::Float,
        (false, true) => TypeChar::Int,
        (false, false) => TypeChar::Uint,
    }
}

fn type_name(letter: TypeChar, size: usize) -> Option<&'static str> {
    TYPES.iter().find(|listed| (listed.0, listed.1) == (letter, size)).map(|listed| listed.2)
}

/// The Rust name of the numbers in a `.npy` file, such as `"f32"`, or `None` for a file of another format.
///
/// This tells a program which `T` to [open](super::Stream::open) it with. A file that no `T` suits is an error.
pub fn npy_item_type(path: impl AsRef<Path>) -> Result<Option<&'static str>> {
    let (file, size) = file::open(path.as_ref())?;
    Ok(Header::read(&file, size, path.as_ref())?.map(|header| header.item_type))
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

pub struct Header {
    item_type: &'static str,
    pub size: usize,
    /// The number of items, which the file has been found to hold.
    pub len: usize,
    pub is_swapped: bool,
    /// Whether the items are stored in another order than that of their indices.
    pub is_transposed: bool,
}

impl Header {
    /// `None` if the file neither is nor claims to be a `.npy` file.
    pub fn read(file: &File, file_size: usize, path: &Path) -> Result<Option<Self>> {
        let mut start = vec![0; file_size.min(LONGEST_HEADER)];
        file::read_at(file, 0, &mut start).map_err(Error::io(format!("cannot read {}", path.display())))?;
        let parsed = match start.starts_with(MAGIC) {
            true => Self::parse(&start, file_size),
            false if has_extension(path, "npy") => Err("it does not start as a .npy file does".into()),
            false if has_extension(path, "npz") => Err("it is a .npz archive; unzip it for its .npy files".into()),
            false => return Ok(None),
        };
        parsed.map(Some).map_err(|problem| Error::data(path.display(), problem))
    }

    fn parse(start: &[u8], file_size: usize) -> Result<Self, String> {
        let size = match start[MAGIC.len()..] {
            [1, 0, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
            [2 | 3, 0, a, b, c, d, ..] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
            [major, minor, _, _, _, _, ..] => return Err(format!("its .npy version, {major}.{minor}, is unknown")),
            _ => return Err("it is truncated within its header".into()),
        };
        let Some(bytes) = start.get(..size) else {
            return Err(match size > file_size {
                true => format!("it is truncated: its header claims {size} bytes, and the file has {file_size}"),
                false => format!("its header of {size} bytes is too long for an array of numbers"),
            });
        };
        // An array of numbers has one dictionary and one tuple. The parser would recurse into any more.
        if bytes.iter().skip(12).filter(|byte| b"([{".contains(byte)).count() > 2 {
            return Err("it holds structured records, not numbers".into());
        }
        // The parser multiplies the dimensions unchecked, which panics in a debug build.
        let too_many = || "its header claims more items than can be counted".to_owned();
        let header = unwind::catch(|| NpyHeader::from_reader(bytes)).map_err(|_| too_many())?;
        let header = header.map_err(|error| format!("its header is damaged: {error}"))?;

        let unsupported = || format!("its type, {}, is not an integer, float32 or float64", header.dtype().descr());
        let DType::Plain(item) = header.dtype() else { return Err(unsupported()) };
        let item_size = item.size_field() as usize;
        let item_type = type_name(item.type_char(), item_size).ok_or_else(unsupported)?;
        let len = header.shape().iter().try_fold(1usize, |len, &extent| len.checked_mul(extent as usize));
        let len = len.ok_or_else(too_many)?;
        let (claimed, held) = (len as u128 * item_size as u128, (file_size - size) as u128);
        if claimed != held {
            let verdict = if claimed > held { "it is truncated" } else { "it holds more than one array" };
            return Err(format!("{verdict}: its header claims {len} items in {claimed} bytes, and {held} follow"));
        }
        let is_swapped = ![Endianness::of_machine(), Endianness::Irrelevant].contains(&item.endianness());
        let dimensions = header.shape().iter().filter(|&&extent| extent > 1).count();
        let is_transposed = header.order() == Order::Fortran && dimensions > 1 && len > 0;
        Ok(Self { item_type, size, len, is_swapped, is_transposed })
    }

    pub fn check_type<T: Number>(&self, path: &Path) -> Result<()> {
        if type_name(letter::<T>(), size_of::<T>()) == Some(self.item_type) {
            return Ok(());
        }
        let wanted = std::any::type_name::<T>();
        Err(Error::data(path.display(), format!("it holds {}, but was opened as {wanted}", self.item_type)))
    }
}

/// The [`WRITTEN_SIZE`] bytes that come before `len` items in one dimension.
pub fn header_for<T: Number>(len: usize) -> Vec<u8> {
    let order = if size_of::<T>() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let item = format!("{}{}{}", order.to_str(), letter::<T>().to_str(), size_of::<T>());
    let fields = format!("{{'descr': '{item}', 'fortran_order': False, 'shape': ({len},), }}");
    let text = format!("{fields:0$}\n", WRITTEN_SIZE - 11);
    [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}
