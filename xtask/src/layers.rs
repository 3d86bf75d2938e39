//! Checks that no import in `devvec` or `devvec-gpu` runs upward.

use crate::workspace::{files_under, has_extension, root};

/// Each crate's modules that others stand on, from the bottom up. Those of one string are one layer.
const LAYERS: [(&str, &[&str]); 2] = [
    ("gpu/src", &["machine", "source sink", "collective", "simt", "kernels", "items"]),
    (
        "host/src",
        &[
            "backend",
            "verdict",
            "workspace memory buffer scope",
            "slice view vec count future",
            "call",
            "algorithms",
            "stream interop",
        ],
    ),
];

#[test]
fn no_import_runs_upward() {
    let mut upward = Vec::new();
    for (folder, layers) in LAYERS {
        let layer_of = |name: &str| layers.iter().position(|layer| layer.split(' ').any(|module| module == name));
        let folder = root().join(folder);
        for path in files_under(&folder).unwrap().iter().filter(|path| has_extension(path, "rs")) {
            let module = path.strip_prefix(&folder).unwrap().iter().next().unwrap().to_str().unwrap();
            let Some(own) = layer_of(module.trim_end_matches(".rs")) else { continue };
            let text = std::fs::read_to_string(path).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let mut named = line.split("crate::").skip(1).filter_map(|rest| rest.split([':', ';']).next());
                if named.any(|name| layer_of(name) > Some(own)) {
                    upward.push(format!("{}: {line}", path.display()));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}
