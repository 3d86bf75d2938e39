//! What the kernel crate takes over from the user's `Cargo.toml`.
//!
//! The files are read directly: `cargo metadata` would resolve the package's own workspace, which for a library from
//! a registry is not the one being built and may not be on the machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::files::{read, utf8};

/// The features of `devvec` that are features of `devvec-gpu` too.
const SHARED_FEATURES: [&str; 2] = ["half", "num-complex"];

#[derive(Clone)]
struct Manifest {
    dir: PathBuf,
    table: Table,
}

impl Manifest {
    fn read(dir: &Path) -> Result<Self> {
        let path = dir.join("Cargo.toml");
        let table = read(&path)?.parse().with_context(|| format!("cannot parse {}", path.display()))?;
        Ok(Self { dir: dir.to_owned(), table })
    }

    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys[1..].iter().try_fold(self.table.get(keys[0])?, |value, key| value.get(key))
    }

    /// A dependency of this manifest as a table that means the same in any folder.
    fn portable(&self, dependency: &Value) -> Result<Table> {
        let mut table = match dependency {
            Value::Table(table) => table.clone(),
            version => Table::from_iter([("version".to_owned(), version.clone())]),
        };
        if let Some(Value::String(path)) = table.get_mut("path") {
            *path = utf8(&self.dir.join(&path))?.to_owned();
        }
        Ok(table)
    }
}

/// The user's package, within its workspace.
pub struct Package {
    own: Manifest,
    root: Manifest,
}

impl Package {
    pub fn read(dir: &Path) -> Result<Self> {
        let own = Manifest::read(dir)?;
        let root = match own.get(&["package", "workspace"]).and_then(Value::as_str) {
            Some(root) => Manifest::read(&dir.join(root))?,
            None => {
                let manifests = dir.ancestors().filter_map(|dir| Manifest::read(dir).ok());
                let mut roots = manifests.filter(|manifest| {
                    let mut excluded = strings(manifest.get(&["workspace", "exclude"]));
                    manifest.table.contains_key("workspace")
                        && !excluded.any(|path| dir.starts_with(manifest.dir.join(path)))
                });
                roots.next().unwrap_or_else(|| own.clone())
            }
        };
        Ok(Self { own, root })
    }

    pub fn name(&self) -> &str {
        self.own.get(&["package", "name"]).and_then(Value::as_str).unwrap_or_default()
    }

    /// The folder that the host's compiler gives source paths relative to.
    pub fn workspace_dir(&self) -> &Path {
        &self.root.dir
    }

    /// Whether it was unpacked from a registry's archive.
    pub fn is_published(&self) -> bool {
        self.own.dir.join("Cargo.toml.orig").exists()
    }

    pub fn manifest_paths(&self) -> [PathBuf; 2] {
        [&self.own, &self.root].map(|manifest| manifest.dir.join("Cargo.toml"))
    }

    pub fn edition(&self) -> &str {
        let edition = match self.own.get(&["package", "edition"]) {
            Some(Value::Table(_)) => self.root.get(&["workspace", "package", "edition"]),
            edition => edition,
        };
        edition.and_then(Value::as_str).unwrap_or("2015")
    }

    /// The dependency that the package calls `name`, with only `features` on.
    pub fn dependency(&self, name: &str, features: &[String]) -> Result<Table> {
        let (key, declared) = self
            .declared()
            .find(|(key, _)| key.replace('-', "_") == name.replace('-', "_"))
            .with_context(|| format!("`{name}` is not in the [dependencies] of {}", self.name()))?;
        let mut table = self.resolve(key, declared)?;
        table.retain(|key, _| !matches!(key, "optional" | "public" | "default_features"));
        table.entry("package").or_insert(key.as_str().into());
        table.insert("default-features".into(), false.into());
        table.insert("features".into(), features.to_vec().into());
        Ok(table)
    }

    /// The features that `devvec-gpu` needs when the package's own `enabled` features are on.
    pub fn devvec_features(&self, enabled: &[String]) -> Result<Vec<&'static str>> {
        let mut features = Vec::new();
        for (key, declared) in self.declared() {
            let table = self.resolve(key, declared)?;
            if table.get("package").and_then(Value::as_str).unwrap_or(key) != "devvec" {
                continue;
            }
            let forwarded = enabled
                .iter()
                .flat_map(|feature| strings(self.own.get(&["features", feature])))
                .filter_map(|entry| entry.split_once('/'))
                .filter_map(|(dependency, feature)| (dependency.trim_end_matches('?') == key).then_some(feature));
            let listed = strings(table.get("features")).chain(strings(declared.get("features")));
            features.extend(listed.chain(forwarded).map(str::to_owned));
        }
        Ok(SHARED_FEATURES.into_iter().filter(|shared| features.iter().any(|feature| feature == shared)).collect())
    }

    /// The workspace's `[patch]` section.
    pub fn patches(&self) -> Result<Table> {
        let mut sources = self.root.get(&["patch"]).and_then(Value::as_table).cloned().unwrap_or_default();
        for (_, patch) in sources.iter_mut().filter_map(|(_, patches)| patches.as_table_mut()).flatten() {
            *patch = self.root.portable(patch)?.into();
        }
        Ok(sources)
    }

    /// Every dependency that the package's code can name, for any platform.
    fn declared(&self) -> impl Iterator<Item = (&String, &Value)> {
        ["dependencies", "dev-dependencies"].into_iter().flat_map(|kind| {
            let platforms = self.own.get(&["target"]).and_then(Value::as_table).into_iter().flat_map(Table::values);
            let sections = self.own.get(&[kind]).into_iter().chain(platforms.filter_map(move |table| table.get(kind)));
            sections.filter_map(Value::as_table).flatten()
        })
    }

    /// A declared dependency, or the workspace's where it is inherited.
    fn resolve(&self, key: &str, declared: &Value) -> Result<Table> {
        if declared.get("workspace").is_none() {
            return self.own.portable(declared);
        }
        let inherited = self.root.get(&["workspace", "dependencies", key]);
        self.root.portable(inherited.with_context(|| format!("`{key}` is not in [workspace.dependencies]"))?)
    }
}

fn strings(array: Option<&Value>) -> impl Iterator<Item = &str> {
    array.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package() -> Package {
        let root = toml::toml! {
            [workspace.package]
            edition = "2021"
            [workspace.dependencies]
            devvec = { version = "0.1", features = ["emulator"] }
            shapes = { path = "shapes", features = ["std"] }
        };
        let own = toml::toml! {
            [package]
            name = "app"
            edition = { workspace = true }
            [features]
            signals = ["devvec/num-complex"]
            [dependencies]
            devvec = { workspace = true, features = ["half"] }
            shapes = { workspace = true }
            [target."cfg(unix)".dependencies]
            maths = { package = "glam", version = "0.30", optional = true }
        };
        Package {
            own: Manifest { dir: "/ws/app".into(), table: own },
            root: Manifest { dir: "/ws".into(), table: root },
        }
    }

    #[test]
    fn inherits_from_the_workspace() {
        let shapes = package().dependency("shapes", &[]).unwrap();
        assert_eq!(Path::new(shapes["path"].as_str().unwrap()), Path::new("/ws/shapes"));
        assert_eq!(shapes["features"], Value::Array(Vec::new()));
        assert_eq!(package().edition(), "2021");
    }

    #[test]
    fn keeps_renames_and_replaces_features() {
        let expected = toml::toml! {
            package = "glam"
            version = "0.30"
            default-features = false
            features = ["libm"]
        };
        assert_eq!(package().dependency("maths", &["libm".into()]).unwrap(), expected);
    }

    #[test]
    fn names_a_missing_dependency() {
        let error = package().dependency("glam", &[]).unwrap_err();
        assert_eq!(error.to_string(), "`glam` is not in the [dependencies] of app");
    }

    #[test]
    fn follows_the_features_of_devvec() {
        assert_eq!(package().devvec_features(&[]).unwrap(), ["half"]);
        assert_eq!(package().devvec_features(&["signals".into()]).unwrap(), ["half", "num-complex"]);
    }
}
