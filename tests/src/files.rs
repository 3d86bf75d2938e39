//! Files and child processes, for the tests of streams and failures.

use std::path::{Path, PathBuf};
use std::process::Command;

/// A folder that is removed when dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// A new, empty one.
    pub fn create() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file in it.
    pub fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// Checks that it holds one file, with these bytes.
    #[track_caller]
    pub fn assert_holds_only(&self, bytes: &[u8]) {
        let files: Vec<_> = std::fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 1, "{files:?}");
        assert!(std::fs::read(&files[0]).unwrap() == bytes, "{files:?} has other bytes");
    }
}

/// The contents of a raw file.
pub fn raw(items: &[u32]) -> Vec<u8> {
    items.iter().flat_map(|item| item.to_ne_bytes()).collect()
}

/// Whether this process is the one that [`child`] started.
pub fn is_child() -> bool {
    std::env::var_os("DEVVEC_TEST_CHILD").is_some()
}

/// A command that runs the current test again in a process of its own, after the shell commands in `setup`.
pub fn child(setup: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}\nexec \"$@\""), "sh"]).arg(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
    command.env("DEVVEC_TEST_CHILD", "1");
    command
}

/// Runs `test` in a [`child`], and checks that it passed there.
pub fn in_child(setup: &str, test: impl FnOnce() -> devvec::Result<()>) {
    errors_of_child(setup, test);
}

/// [`in_child`], which gives the parent all that the child wrote to standard error, and the child `None`.
pub fn errors_of_child(setup: &str, test: impl FnOnce() -> devvec::Result<()>) -> Option<String> {
    if is_child() {
        test().unwrap();
        return None;
    }
    let output = child(setup).output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && out.contains("1 passed"), "{out}{errors}");
    Some(errors.into_owned())
}

/// The number that stands before these words in a line of a child's output.
#[track_caller]
pub fn number_before(line: &str, words: &str) -> u32 {
    let before = line.split_once(words).unwrap_or_else(|| panic!("`{line}` lacks `{words}`")).0;
    before.rsplit(' ').next().unwrap().parse().unwrap()
}
