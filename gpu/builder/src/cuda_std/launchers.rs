//! Writes the host's function for each kernel, from the signature that `devvec_gpu::cuda_std::signature` has left in the PTX.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::ptx::{self, Entry};

/// The types that a kernel changes through a shared reference, and what the host's vector holds for each.
const ATOMICS: [(&str, &str); 12] = [
    ("AtomicF32", "f32"),
    ("AtomicF64", "f64"),
    ("AtomicU8", "u8"),
    ("AtomicU16", "u16"),
    ("AtomicU32", "u32"),
    ("AtomicU64", "u64"),
    ("AtomicUsize", "usize"),
    ("AtomicI8", "i8"),
    ("AtomicI16", "i16"),
    ("AtomicI32", "i32"),
    ("AtomicI64", "i64"),
    ("AtomicIsize", "isize"),
];

/// A kernel's name, from that of its entry.
pub fn name_of(entry: &str) -> &str {
    entry.rsplit_once("__").map_or(entry, |(name, _)| name)
}

/// A type as the host spells it. Those of `vek` and `half` come through `cuda_std`. Any other is known by its last word, which must be
/// in scope where the launchers are included.
fn spelled(name: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || matches!(c, '_' | ':');
    String::from_iter(name.split_inclusive(|c| !is_in_path(c)).map(|piece| {
        match (piece.split("::").next().unwrap_or_default(), piece.rsplit("::").next().unwrap_or_default()) {
            ("vek", last) if piece.contains("::column_major::") => format!("::cuda_std::vek::column_major::{last}"),
            ("vek", last) if piece.contains("::row_major::") => format!("::cuda_std::vek::row_major::{last}"),
            (from @ ("vek" | "half"), last) => format!("::cuda_std::{from}::{last}"),
            (_, last) => last.to_owned(),
        }
    }))
}

/// The items of the host's vector for a pointer to this type, and whether the kernel can change them through a shared reference.
fn stored(name: &str) -> (&str, bool) {
    let inside = |wrapper: &str| name.split_once('<').filter(|(path, _)| path.ends_with(wrapper))?.1.strip_suffix('>');
    let is_ours = name.starts_with("core::") || name.starts_with("cuda_std::");
    match (
        ATOMICS.iter().find(|(atomic, _)| name.ends_with(atomic)),
        inside("Cell").or(inside("::Atomic")),
        inside("::MaybeUninit"),
    ) {
        (Some((_, number)), ..) if is_ours => (number, true),
        (_, Some(inner), _) if is_ours => (stored(inner).0, true),
        (.., Some(inner)) if is_ours => stored(inner),
        _ => (name, false),
    }
}

/// The launchers of all the entries. Their archives are in `dir`.
pub fn all(entries: &[Entry], ptx: &str, path: &Path, dir: &Path) -> Result<String> {
    let launcher = |entry: &Entry| {
        let name = name_of(&entry.name);
        let signature = ptx::text_of(ptx, &format!("devvec_signature_{name}"))?;
        let is_dynamic = entry.kernel.iter().any(|kernel| kernel.code.contains(".extern .shared"));
        launcher(name, &signature, is_dynamic, path, dir)
            .with_context(|| format!("the kernel `{name}` can have no launcher"))
    };
    entries.iter().map(launcher).collect()
}

fn launcher(name: &str, signature: &str, has_dynamic_shared: bool, path: &Path, dir: &Path) -> Result<String> {
    let (mut parameters, mut arguments, mut checks, mut borrows) = (String::new(), String::new(), String::new(), false);
    for line in signature.lines() {
        let [label, kind, size, alignment, item] = line.split('\t').collect::<Vec<_>>()[..] else {
            bail!("`{line}` is malformed")
        };
        let is_plain = !["&", "fn(", "dyn "].iter().any(|part| item.contains(part));
        ensure!(is_plain, "devvec does not support its parameter `{label}`, since the host has no form of `{item}`");
        let (held, is_changed) = if kind == "value" { (item, false) } else { stored(item) };
        let (item, is_mutable) = (spelled(held), is_changed || kind.ends_with("_mut"));
        let (passed, make) = match (kind.trim_end_matches("_mut"), is_mutable) {
            ("value", _) => (item.clone(), "value".to_owned()),
            (kind, true) => (format!("&mut ::devvec::DeviceSlice<{item}>"), format!("{kind}_mut")),
            (kind, false) => (format!("&::devvec::DeviceSlice<{item}>"), kind.to_owned()),
        };
        borrows |= kind != "value";
        write!(parameters, "{label}: {passed}, ")?;
        write!(arguments, "::devvec::ptx::Arg::{make}({label}), ")?;
        let problem = format!(
            "`{item}`, in `{label}` of the kernel `{name}`, has another size or alignment on the host than on the GPU"
        );
        let same =
            format!("::core::mem::size_of::<{item}>() == {size} && ::core::mem::align_of::<{item}>() == {alignment}");
        writeln!(checks, "    const {{ ::core::assert!({same}, \"{{}}\", {problem:?}) }};")?;
    }
    let (on, device) = if borrows { ("", "None") } else { ("__on: &::devvec::Device, ", "Some(__on)") };
    let (file, archive) = (path.display().to_string(), dir.join(format!("{name}.ptxz")));
    Ok(format!(
        "/// Launches the kernel of this name in `{file}`.
///
/// # Safety
/// The kernel's own conditions hold for this grid and these arguments, and it leaves valid items in them.
#[track_caller]
#[allow(clippy::all, dead_code, non_snake_case)]
pub unsafe fn r#{name}({on}__grid: ::devvec::Grid, {parameters}) -> ::devvec::Result<()> {{
    use ::devvec::__private::{{Kernels as __Kernels, Place as __Place}};
    static __KERNELS: __Kernels = __Kernels::new(
        \"{name}__0\",
        false,
        __Place {{ file: {file:?}, line: 1, column: 1, module: \"\" }},
        ::core::include_bytes!({archive:?}),
    );
{checks}    // SAFETY: the arguments have the types of the parameters, and the caller vouches for the rest.
    unsafe {{ ::devvec::__private::launch_cuda_std(&__KERNELS, {has_dynamic_shared}, {device}, __grid, &[{arguments}]) }}
}}

"
    ))
}

#[test]
fn types_get_the_hosts_names() {
    assert_eq!(
        spelled("[(vek::vec::repr_c::vec3::Vec3<f32>, kernels_0a::shapes::Ball); 2]"),
        "[(::cuda_std::vek::Vec3<f32>, Ball); 2]"
    );
    assert_eq!(stored("cuda_std::atomic::BlockAtomicF64"), ("f64", true));
    assert_eq!(stored("core::cell::UnsafeCell<core::mem::maybe_uninit::MaybeUninit<[u8; 3]>>"), ("[u8; 3]", true));
    assert_eq!(stored("kernels_0a::GridCell<f32>"), ("kernels_0a::GridCell<f32>", false));
}
