//! What `DEVVEC_LOG=kernels` prints.

#![cfg(all(target_os = "linux", not(miri)))]

use devvec::prelude::*;
use devvec::{DeviceKind, Result};
use devvec_tests::device;
use devvec_tests::files::*;

#[path = "../kernels/log.rs"]
mod kernels;

/// Three kernels of a user's, one of them twice, and a built-in one.
fn calls(device: &Device) -> Result<()> {
    let (mut whole, mut real) = (DeviceVec::filled(device, 3, 5u32)?, DeviceVec::from_slice(device, &[1f32])?);
    kernels::double(&mut whole)?;
    kernels::double(&mut whole)?;
    kernels::double(&mut real)?;
    kernels::recurse(&mut whole)
}

/// Checks what is the same on every device, and gives the lines.
fn check_lines(log: &str) -> Vec<&str> {
    let expected = [
        ("double<u32>", "log.rs:5, phase 0: cannot fault; "),
        ("double<f32>", "log.rs:5, phase 0: cannot fault; "),
        ("recurse", "log.rs:14, phase 0: can fault, so the call waits; "),
    ];
    let lines = Vec::from_iter(log.lines());
    assert_eq!(lines.len(), expected.len(), "{log}");
    for (line, (name, facts)) in lines.iter().zip(expected) {
        assert!(line.starts_with(&format!("devvec: {name} at ")) && line.contains(facts), "{line}");
        assert!(number_before(line, " lines of PTX;") > 20, "{line}");
    }
    assert!(
        !lines[0].contains("for calls") && number_before(lines[2], " bytes of stack for calls") > 16 << 10,
        "{log}"
    );
    lines
}

#[test]
fn each_kernel_is_listed_once() {
    let Some(log) = errors_of_child("export DEVVEC_LOG=kernels", || calls(device())) else { return };
    for line in check_lines(&log) {
        if device().kind() == DeviceKind::Cuda {
            assert!((4..=255).contains(&number_before(line, " registers, ")) && line.ends_with(" ms"), "{line}");
            assert!(line.contains("recurse") || number_before(line, " bytes of stack; loaded in ") == 0, "{line}");
        } else {
            assert!(line.ends_with("; registers and stack need a GPU"), "{line}");
        }
    }
}

#[test]
fn registers_and_stack_are_the_drivers() {
    let folder = Folder::create();
    folder.file("libcuda.so.1", include_bytes!(concat!(env!("OUT_DIR"), "/driver.so")));
    let setup = format!("export DEVVEC_LOG=kernels LD_LIBRARY_PATH='{}'", folder.path().display());
    let Some(log) = errors_of_child(&setup, || calls(&Device::cuda(0)?)) else { return };
    for line in check_lines(&log) {
        assert!(line.contains("; 37 registers, 96 bytes of stack; loaded in "), "{line}");
    }
}

#[test]
fn nothing_is_listed_unless_it_is_asked_for() {
    let unknown = "devvec: DEVVEC_LOG is \"all\", but only `kernels` can be logged\n";
    for (setup, expected) in [("unset DEVVEC_LOG", ""), ("export DEVVEC_LOG=", ""), ("export DEVVEC_LOG=all", unknown)]
    {
        let Some(log) = errors_of_child(setup, || calls(device())) else { return };
        assert_eq!(log, expected);
    }
}
