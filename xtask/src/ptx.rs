//! `cargo xtask ptx`: prints kernels for reading.

use std::io::{self, ErrorKind, Write};

use anyhow::{Result, bail, ensure};

use crate::shipped;

pub fn run(args: &[String]) -> Result<()> {
    let (filter, dir) = match args {
        [filter] => (filter, shipped::kernels_dir()),
        [filter, dir] => (filter, dir.into()),
        _ => bail!("usage: cargo xtask ptx FILTER [DIR]"),
    };
    let kernels = shipped::kernels(&dir, filter)?;
    ensure!(!kernels.is_empty(), "no kernel under {} has `{filter}` in its name", dir.display());
    match kernels.iter().try_for_each(|kernel| writeln!(io::stdout(), "// {}\n{}", kernel.name, kernel.ptx)) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}
