//! Where `--from` finds a template: a file, a provider's folder of flavors, or either behind a URL.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;
use rudderpost_ops_management::input::Input;

const STEM: &str = "cluster-template";

#[derive(Debug, PartialEq, Eq)]
enum Location {
    File(PathBuf),
    Url(Url),
}

pub async fn read(from: &str, flavor: Option<&str>) -> Result<Input> {
    match locate(from, flavor)? {
        Location::File(path) => Input::read(&path),
        Location::Url(url) => Input::download(&url).await,
    }
}

fn file_name(flavor: Option<&str>) -> String {
    flavor.map_or_else(|| format!("{STEM}.yaml"), |flavor| format!("{STEM}-{flavor}.yaml"))
}

fn locate(from: &str, flavor: Option<&str>) -> Result<Location> {
    if flavor.is_some_and(|it| it.is_empty() || it.contains(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)))
    {
        bail!("--flavor takes a name of letters, digits, dashes and dots, as in {STEM}-NAME.yaml");
    }
    if !from.contains("://") {
        return on_disk(Path::new(from), flavor).map(Location::File);
    }
    let mut url = Url::parse(from).context("--from is not a valid URL")?;
    match url.scheme() {
        "http" | "https" => {}
        "file" => {
            let path = url.to_file_path().map_err(|()| anyhow!("a file URL names no host; write file:///PATH"))?;
            return on_disk(&path, flavor).map(Location::File);
        }
        other => bail!("--from cannot read {other} URLs; give a file, a folder or an https URL"),
    }
    let names_file = [".yaml", ".yml", ".json"].iter().any(|ending| url.path().ends_with(ending));
    if names_file && flavor.is_some() {
        bail!(ONE_FILE);
    }
    // GitHub shows files and folders as web pages, and serves their content from another host.
    let mut is_folder = flavor.is_some() || url.path().ends_with('/');
    if url.host_str() == Some("github.com")
        && let [_, owner, repository, view @ ("blob" | "tree"), rest] =
            url.path().splitn(5, '/').collect::<Vec<_>>()[..]
    {
        is_folder |= view == "tree";
        url = Url::parse(&format!("https://raw.githubusercontent.com/{owner}/{repository}/{rest}"))?;
    }
    if is_folder {
        url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), file_name(flavor)));
    }
    Ok(Location::Url(url))
}

const ONE_FILE: &str =
    "--flavor chooses among the templates of a folder; give --from the folder, or leave --flavor out";

fn on_disk(path: &Path, flavor: Option<&str>) -> Result<PathBuf> {
    if path == "-" || !path.is_dir() {
        if flavor.is_some() && (path == "-" || path.exists()) {
            bail!(ONE_FILE);
        }
        return Ok(path.to_owned());
    }
    let (name, folder) = (file_name(flavor), path.display());
    if path.join(&name).exists() {
        return Ok(path.join(name));
    }
    let flavor_of = |name: String| Some(name.strip_prefix(STEM)?.strip_prefix('-')?.strip_suffix(".yaml")?.to_owned());
    let entries = path.read_dir().with_context(|| format!("cannot read {folder}"))?;
    let mut flavors: Vec<_> =
        entries.filter_map(|entry| flavor_of(entry.ok()?.file_name().into_string().ok()?)).collect();
    flavors.sort();
    if flavors.is_empty() {
        bail!("the folder {folder} has no {name}; give --from the template's file");
    }
    bail!("the folder {folder} has no {name}; its flavors are {}", flavors.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_leads_to_the_file_of_its_flavor() {
        for (from, flavor, expected) in [
            ("https://a.invalid/t.yaml?k=v", None, "https://a.invalid/t.yaml?k=v"),
            ("https://a.invalid/v1/", None, "https://a.invalid/v1/cluster-template.yaml"),
            ("https://a.invalid/v1?k=v", Some("ha"), "https://a.invalid/v1/cluster-template-ha.yaml?k=v"),
            ("https://github.com/o/r/blob/main/a/t.yaml", None, "https://raw.githubusercontent.com/o/r/main/a/t.yaml"),
            (
                "https://github.com/o/r/tree/v1/a",
                None,
                "https://raw.githubusercontent.com/o/r/v1/a/cluster-template.yaml",
            ),
            (
                "https://github.com/o/r/releases/download/v1",
                Some("ha"),
                "https://github.com/o/r/releases/download/v1/cluster-template-ha.yaml",
            ),
        ] {
            assert_eq!(locate(from, flavor).unwrap(), Location::Url(expected.parse().unwrap()));
        }
    }

    #[test]
    fn a_flavor_is_never_ignored_and_never_a_path() {
        for (from, flavor, expected) in [
            ("https://a.invalid/t.yaml", "ha", "give --from the folder"),
            ("-", "ha", "give --from the folder"),
            ("https://a.invalid/", "../x", "takes a name"),
        ] {
            assert!(locate(from, Some(flavor)).unwrap_err().to_string().contains(expected), "{from}");
        }
    }
}
