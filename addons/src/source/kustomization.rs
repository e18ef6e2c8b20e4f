//! Finds the folders that a kustomization reads, and refuses one that reads anything outside the checkout.
//!
//! kustomize has no switch against remote bases, and downloads any file that is named by a URL. So each kustomization
//! that it will read is looked through first. Its plugins and its use of Helm are off unless they are asked for.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Checkout, KUSTOMIZATIONS};
use crate::fault::Fault;
use crate::manifest;

/// Lists of files or of further kustomizations.
const BASES: [&str; 3] = ["resources", "bases", "components"];
/// Lists of the settings of built-in plugins, each in a file or in place.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// At any depth, these name files.
const FILES: [&str; 9] =
    ["path", "paths", "files", "env", "envs", "crds", "configurations", "patchesstrategicmerge", "targetfilepath"];

/// Changes only with what `path` is rendered from. A commit elsewhere then runs no hook, and restarts no rollout.
pub fn fingerprint(checkout: &Checkout, path: &str) -> String {
    let work_out = || match folders(checkout, path) {
        Ok(folders) => folders.iter().map(|folder| format!("{folder} {} ", checkout.hash(folder))).collect(),
        Err(_) => checkout.commit.clone(),
    };
    checkout.fingerprints.lock().entry(path.into()).or_insert_with(work_out).clone()
}

/// `path` and its bases. kustomize reads no file outside those.
pub fn folders(checkout: &Checkout, path: &str) -> Result<BTreeSet<String>, Fault> {
    let mut seen = BTreeSet::new();
    check(checkout, path, &mut seen).map(|()| seen)
}

fn refusal(message: String) -> Fault {
    Fault::new("NotInRepository", message)
}

/// kustomize takes a key in any case.
fn entries<'a>(document: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let fields = document.as_object().into_iter().flatten().filter(|(key, _)| keys.contains(&fold(key).as_str()));
    fields.filter_map(|(_, list)| list.as_array()).flatten().filter_map(Value::as_str)
}

fn fold(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

fn check(checkout: &Checkout, folder: &str, seen: &mut BTreeSet<String>) -> Result<(), Fault> {
    if !seen.insert(folder.into()) {
        return Ok(());
    }
    for name in KUSTOMIZATIONS.iter().filter(|name| checkout.has(folder, name)) {
        let file = checkout.locate(folder, name)?;
        let mut bases = Vec::new();
        let mut look = || {
            for document in manifest::documents(&checkout.read(&file)?)? {
                refuse_urls(&document, false)?;
                for entry in entries(&document, &BASES) {
                    bases.push(local(checkout, folder, entry)?);
                }
                entries(&document, &PLUGINS).try_for_each(|entry| check_plugin(checkout, folder, entry))?;
            }
            Ok(())
        };
        look().map_err(|fault: Fault| fault.about(&file))?;
        bases.iter().filter(|base| checkout.is_folder(base)).try_for_each(|base| check(checkout, base, seen))?;
    }
    Ok(())
}

fn local(checkout: &Checkout, folder: &str, entry: &str) -> Result<String, Fault> {
    /// What kustomize downloads, or clones once it fails to read a file of that name: a URL, `user@host:path` and
    /// GitHub's short form. Any other colon or `@` is part of a file's name.
    static REMOTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)://|^(git::|gh:|https?:|github\.com|[a-z][a-z0-9-]*@.*[:/])").expect("the pattern is valid")
    });
    if REMOTE.is_match(entry) {
        return Err(refusal("remote bases are not supported; copy the base into the repository".into()));
    }
    checkout.locate(folder, entry)
}

fn check_plugin(checkout: &Checkout, folder: &str, entry: &str) -> Result<(), Fault> {
    let settings = match manifest::documents(entry.as_bytes()) {
        Ok(inline) if inline.iter().any(Value::is_object) => inline,
        _ => match local(checkout, folder, entry)? {
            // Its patches could put a URL together.
            inner if checkout.is_folder(&inner) => {
                return Err(refusal(format!("the plugin settings {entry} are a folder; list its files instead")));
            }
            file => manifest::documents(&checkout.read(&file)?)?,
        },
    };
    settings.iter().try_for_each(|settings| refuse_urls(settings, false))
}

fn refuse_urls(value: &Value, names_file: bool) -> Result<(), Fault> {
    match value {
        // A patch in place may mention a URL, but not before its first line or brace ends.
        Value::String(text)
            if names_file && text.split(['\n', '{']).next().is_some_and(|start| start.contains("://")) =>
        {
            Err(refusal("files named by URL are not supported; copy the file into the repository".into()))
        }
        Value::Array(items) => items.iter().try_for_each(|item| refuse_urls(item, names_file)),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, field)| refuse_urls(field, FILES.contains(&fold(key).as_str())))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(kustomization: &str) -> Result<(), &'static str> {
        let checkout = Checkout::of(&[
            ("app/kustomization.yaml", "resources: [../base]"),
            ("base/kustomization.yaml", kustomization),
            ("base/a.yaml", ""),
            ("base/system:a@b.yaml", ""),
            ("base/plugin.yaml", "{kind: PatchTransformer, path: 'https://a.invalid/p'}"),
            ("base/out", "->/"),
        ]);
        folders(&checkout, "app").map(drop).map_err(|fault| fault.reason)
    }

    #[test]
    fn a_fingerprint_covers_what_is_read_and_no_more() {
        let files = [
            ("chart/Chart.yaml", ""),
            ("k/Kustomization", "resources: [../base]"),
            ("base/Kustomization", "{}"),
            ("linked/x", "->../k"),
        ];
        let checkout = Checkout::of(&files);
        let expected = ["chart chart ", "base base k k ", "linked c0ffee ", " c0ffee "];
        assert_eq!(["chart", "k", "linked", ""].map(|path| fingerprint(&checkout, path)), expected);
    }

    #[test]
    fn nothing_outside_the_checkout_is_named_at_any_depth() {
        let harmless =
            "{resources: [a.yaml, 'system:a@b.yaml', ../app], commonAnnotations: {docs: 'https://a.invalid'}}";
        assert_eq!(verdict(harmless), Ok(()));
        for (text, reason) in [
            ("resources: ['https://a.invalid/x.yaml']", "NotInRepository"),
            ("Resources: ['git@a.invalid:x/y']", "NotInRepository"),
            ("resources: ['git::ssh@a.invalid/x/y']", "NotInRepository"),
            ("components: [github.com/x/y]", "NotInRepository"),
            ("patches: [{path: 'http://a.invalid/p'}]", "NotInRepository"),
            ("patches: [{path: 'http://a.invalid/p?{'}]", "NotInRepository"),
            ("configMapGenerator: [{files: ['k=http://a.invalid/p']}]", "NotInRepository"),
            ("transformers: [plugin.yaml]", "NotInRepository"),
            ("transformers: ['{path: \"http://a.invalid\"}']", "NotInRepository"),
            ("generators: [../app]", "NotInRepository"),
            ("resources: [../..]", "PathEscapes"),
            ("bases: [out]", "PathEscapes"),
        ] {
            assert_eq!(verdict(text), Err(reason), "{text}");
        }
    }
}
