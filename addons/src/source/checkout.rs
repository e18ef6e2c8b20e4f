//! The files of one commit. Nothing in it leads outside it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::fault::Fault;
use crate::scratch::Scratch;

const MAX_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 50_000;
pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Plain,
    Kustomize,
    Helm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EntryType {
    File,
    Folder,
    Link,
    /// A link that leads outside, or nowhere. It is not on the disk.
    Escape,
    Submodule,
}

struct Entry {
    type_: EntryType,
    hash: String,
}

pub struct Checkout {
    pub commit: String,
    pub fetched: Instant,
    /// By path, for whoever works them out.
    pub fingerprints: Mutex<BTreeMap<String, String>>,
    folder: Scratch,
    /// By path, without the root.
    entries: BTreeMap<String, Entry>,
}

impl PartialEq for Checkout {
    fn eq(&self, other: &Self) -> bool {
        self.root() == other.root()
    }
}

pub fn commit_too_large(commit: &str, limit: &str) -> Fault {
    let advice = "move the add-ons to a repository of their own";
    Fault::new(Fault::TOO_LARGE, format!("commit {commit} is larger than the limit of {limit}; {advice}"))
}

fn escapes(what: &str) -> Fault {
    Fault::new("PathEscapes", format!("{what} points outside the repository, or to a missing file"))
}

impl Checkout {
    /// An empty folder for the files that `git ls-tree -r -t -l -z` has listed.
    pub(super) fn new(commit: &str, listing: &str) -> Result<Self, Fault> {
        let (mut entries, mut bytes) = (BTreeMap::new(), 0);
        for (fields, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            let [mode, _, hash, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            let type_ = match mode {
                "040000" => EntryType::Folder,
                "120000" => EntryType::Link,
                "160000" => EntryType::Submodule,
                _ => EntryType::File,
            };
            bytes += size.parse().unwrap_or(0);
            entries.insert(path.to_owned(), Entry { type_, hash: hash.into() });
        }
        if bytes > MAX_BYTES || entries.len() > MAX_FILES {
            return Err(commit_too_large(commit, &format!("{} MiB or {MAX_FILES} files", MAX_BYTES >> 20)));
        }
        let (commit, folder) = (commit.into(), Scratch::new()?);
        Ok(Self { commit, fetched: Instant::now(), fingerprints: Mutex::default(), folder, entries })
    }

    pub(super) fn remove_escaping_links(&mut self) -> Result<(), Fault> {
        let root = self.folder.path();
        for (path, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.type_ == EntryType::Link) {
            if !root.join(path).canonicalize().is_ok_and(|target| target.starts_with(root)) {
                entry.type_ = EntryType::Escape;
            }
        }
        let mut escaping = self.entries.iter().filter(|(_, entry)| entry.type_ == EntryType::Escape);
        escaping.try_for_each(|(path, _)| std::fs::remove_file(root.join(path))).map_err(Fault::disk)
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the paths in a program's error relative to the repository.
    pub fn strip_root(&self, fault: Fault) -> Fault {
        Fault { message: fault.message.replace(&format!("{}/", self.root().display()), ""), ..fault }
    }

    pub fn revision(&self) -> &str {
        &self.commit[..self.commit.len().min(12)]
    }

    /// The plain path from the root of what `path` names from the folder `from`, with links followed.
    pub fn locate(&self, from: &str, path: &str) -> Result<String, Fault> {
        let mut here = PathBuf::from(from);
        if path.starts_with('/') {
            return Err(escapes(path));
        }
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                here.pop().then_some(()).ok_or_else(|| escapes(path))?;
                continue;
            }
            here.push(part);
            let name = here.to_string_lossy().into_owned();
            match self.entries.get(&name).map(|entry| entry.type_) {
                None => return Err(Fault::new("PathNotFound", format!("commit {} has no {name}", self.revision()))),
                Some(EntryType::Link) => {
                    let target = self.root().join(&here).canonicalize().map_err(|_| escapes(&name))?;
                    here = target.strip_prefix(self.root()).map_err(|_| escapes(&name))?.into();
                }
                Some(type_) => refuse(&name, type_)?,
            }
        }
        Ok(here.to_string_lossy().into_owned())
    }

    pub fn is_folder(&self, path: &str) -> bool {
        path.is_empty() || self.entries.get(path).is_some_and(|entry| entry.type_ == EntryType::Folder)
    }

    pub fn has(&self, folder: &str, name: &str) -> bool {
        self.entries.contains_key(&*Path::new(folder).join(name).to_string_lossy())
    }

    pub fn format(&self, path: &str) -> Format {
        if KUSTOMIZATIONS.iter().any(|name| self.has(path, name)) {
            Format::Kustomize
        } else if self.has(path, "Chart.yaml") {
            Format::Helm
        } else {
            Format::Plain
        }
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &Entry)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.entries.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
    }

    /// All files and links in a folder, at any depth and in order.
    pub fn files(&self, folder: &str) -> Result<Vec<&str>, Fault> {
        let files = self.below(folder).filter(|(_, entry)| entry.type_ != EntryType::Folder);
        files.map(|(path, entry)| refuse(path, entry.type_).map(|()| path.as_str())).collect()
    }

    /// Changes with anything in `path`, or that a link there leads to.
    pub fn hash(&self, path: &str) -> &str {
        let has_link = self.below(path).any(|(_, it)| it.type_ == EntryType::Link);
        self.entries.get(path).filter(|_| !has_link).map_or(&self.commit, |entry| &entry.hash)
    }

    /// A file that [`Self::locate`] has found.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Fault> {
        std::fs::read(self.root().join(path)).map_err(Fault::disk)
    }
}

/// Leaving such an entry out would prune what it stands for.
fn refuse(path: &str, type_: EntryType) -> Result<(), Fault> {
    match type_ {
        EntryType::Escape => Err(escapes(&format!("the link {path}"))),
        EntryType::Submodule => {
            Err(Fault::new("Unsupported", format!("{path} is a Git submodule, which is not supported")))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
impl Checkout {
    /// A content that starts with `->` makes a link.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let mut checkout = Self::new("c0ffee", "").unwrap();
        for (path, content) in files {
            let on_disk = checkout.root().join(path);
            std::fs::create_dir_all(on_disk.parent().unwrap()).unwrap();
            let type_ = match content.strip_prefix("->") {
                Some(target) => std::os::unix::fs::symlink(target, on_disk).map(|()| EntryType::Link),
                None => std::fs::write(on_disk, content).map(|()| EntryType::File),
            };
            let folders = path.match_indices('/').map(|(end, _)| (&path[..end], EntryType::Folder));
            for (path, type_) in folders.chain([(*path, type_.unwrap())]) {
                checkout.entries.insert(path.into(), Entry { type_, hash: path.into() });
            }
        }
        checkout.remove_escaping_links().unwrap();
        checkout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_or_link_leads_outside() {
        let files = [("a/b/x", ""), ("near", "->a/b"), ("a/root", "->.."), ("bad/up", "->../.."), ("hop", "->bad/up")];
        let checkout = Checkout::of(&files);
        assert_eq!(checkout.locate("a", "./../near/../b/x").as_deref(), Ok("a/b/x"));
        for path in ["..", "/a", "a/../..", "a/root/..", "bad/up", "hop/x"] {
            assert_eq!(checkout.locate("", path).unwrap_err().reason, "PathEscapes", "{path}");
        }
        assert_eq!(checkout.files("bad").unwrap_err().reason, "PathEscapes");
        assert!(checkout.root().join("bad/up").symlink_metadata().is_err());
    }

    #[test]
    fn a_commit_that_would_unpack_too_large_is_refused_by_its_listing() {
        let listing = format!("100644 blob abc {}\tzeros\0", MAX_BYTES + 1);
        assert_eq!(Checkout::new("c", &listing).err().map(|fault| fault.reason), Some(Fault::TOO_LARGE));
    }
}
