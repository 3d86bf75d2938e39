//! What the inner cargo says of a build, read from its JSON messages.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

/// A crate that was built, or found up to date.
pub struct Artifact {
    pub name: String,
    pub files: Vec<PathBuf>,
    pub is_fresh: bool,
}

#[derive(Default)]
pub struct Messages {
    pub artifacts: Vec<Artifact>,
    /// The conditions of `cfg`s that the compiler does not know by itself, as they are written.
    pub conditions: BTreeSet<String>,
    /// Whether the compiler reported an error. If it did not and the build failed, cargo itself refused it.
    pub has_compiler_errors: bool,
    /// All the errors, if the build failed.
    pub failure: Option<String>,
}

impl Messages {
    pub fn of(cargo: &mut Command) -> Result<Self> {
        let output = cargo.output().context("cannot run cargo")?;
        let (mut messages, mut errors) = (Self::default(), String::new());
        for message in output.stdout.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            let message: Value = message;
            let diagnostic = &message["message"];
            if message["reason"] == "compiler-artifact" {
                let files = message["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
                messages.artifacts.push(Artifact {
                    name: message["target"]["name"].as_str().unwrap_or_default().to_owned(),
                    files: files.map(PathBuf::from).collect(),
                    is_fresh: message["fresh"] == true,
                });
            } else if diagnostic["level"].as_str().is_some_and(|level| level.starts_with("error")) {
                errors += diagnostic["rendered"].as_str().unwrap_or_default();
            } else if diagnostic["code"]["code"] == "unexpected_cfgs"
                && message["target"]["crate_types"][0] == "staticlib"
            {
                let spans = diagnostic["spans"].as_array().into_iter().flatten();
                messages.conditions.extend(spans.filter(|span| span["is_primary"] == true).filter_map(source_of));
            }
        }
        messages.has_compiler_errors = !errors.is_empty();
        let failed = !output.status.success();
        messages.failure = failed.then(|| errors + String::from_utf8_lossy(&output.stderr).trim_end());
        Ok(messages)
    }
}

/// The source text of a diagnostic's span.
fn source_of(span: &Value) -> Option<String> {
    let lines = span["text"].as_array()?.iter().map(|line| {
        let [start, end] = ["highlight_start", "highlight_end"].map(|key| line[key].as_u64().unwrap_or(1) as usize - 1);
        Some(line["text"].as_str()?.chars().take(end).skip(start).collect::<String>())
    });
    lines.collect::<Option<String>>().filter(|text| !text.is_empty())
}
