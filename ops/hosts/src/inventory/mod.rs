//! Ansible inventories: their hosts, each with its groups and the variables that Ansible would give it.

mod ini;
mod pattern;
mod requests;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use regex::Regex;
pub use requests::{Selection, requests};
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::{Ui, text};

const MAX_HOSTS: usize = 5000;
const MAX_GROUPS: usize = 1000;
/// Bounds the work that a few lines of ranges can ask for.
const MAX_MENTIONS: usize = 100_000;
const ALL: &str = "all";
const UNGROUPED: &str = "ungrouped";
const PRIORITY: &str = "ansible_group_priority";
const VAULT: &str = "$ANSIBLE_VAULT;";

/// A line of a file.
#[derive(Clone, Debug)]
struct Location {
    file: Rc<str>,
    line: usize,
}

impl Location {
    fn error(&self, cause: impl fmt::Display) -> anyhow::Error {
        anyhow!("{}:{}: {}", self.file, self.line, text::one_line(&cause.to_string()))
    }
}

/// It may be a password, so nothing prints it.
#[derive(Clone)]
enum Content {
    Null,
    Text(String),
    Map(Vec<(String, Content)>),
    /// What only Ansible can evaluate, as "is ...". That is an error only if the variable is needed.
    Opaque(&'static str),
}

impl Content {
    fn text(text: &str) -> Self {
        if text.trim_start().starts_with(VAULT) {
            Self::Opaque("is encrypted with ansible-vault")
        } else if text.contains("{{") || text.contains("{%") {
            Self::Opaque("is a Jinja template, which only Ansible can evaluate")
        } else {
            Self::Text(text.to_owned())
        }
    }
}

type Variables = BTreeMap<String, Rc<(Content, Location)>>;

/// Keeps only the variables that mean something here.
fn define(variables: &mut Variables, name: &str, content: Content, place: &Location) -> Result<()> {
    if name == PRIORITY || requests::is_known(name).map_err(|cause| place.error(cause))? {
        variables.insert(name.to_owned(), Rc::new((content, place.clone())));
    }
    Ok(())
}

#[derive(Default)]
struct Group {
    /// Each with the line that makes it one.
    parents: BTreeMap<String, Location>,
    variables: Variables,
    /// From `group_vars`.
    from_files: Variables,
}

struct Host {
    name: String,
    place: Location,
    groups: BTreeSet<String>,
    variables: Variables,
}

#[derive(Default)]
pub struct Inventory {
    hosts: Vec<Host>,
    positions: HashMap<String, usize>,
    groups: BTreeMap<String, Group>,
    mentions: usize,
}

impl Inventory {
    /// Reads the files, and the `group_vars` and `host_vars` beside them.
    pub fn read(files: &[PathBuf], ui: &Ui) -> Result<Self> {
        let mut inventory = Self::default();
        for file in files {
            inventory.parse(&Input::read(file)?)?;
        }
        for folder in files.iter().filter(|file| *file != "-").filter_map(|file| file.parent()) {
            for (name, group) in &mut inventory.groups {
                read_variables(&folder.join("group_vars"), name, &mut group.from_files, ui)?;
            }
            for host in &mut inventory.hosts {
                read_variables(&folder.join("host_vars"), &host.name, &mut host.variables, ui)?;
            }
        }
        Ok(inventory)
    }

    fn parse(&mut self, input: &Input) -> Result<()> {
        static YAML: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(---|%YAML|\{|[^\s=\[]+\s*:(\s|$))").expect("a valid expression"));
        let start = Location { file: input.name.as_str().into(), line: 1 };
        let text = input.text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        if text.starts_with(VAULT) || text.starts_with("#!/") {
            return Err(start.error(format!("only Ansible can read an encrypted or executable inventory. {EXPORT}")));
        }
        self.group(ALL, &start)?;
        self.group(UNGROUPED, &start)?;
        match text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';'])) {
            Some(first) if YAML.is_match(first) => yaml::parse(self, &text, &start),
            _ => ini::parse(self, &text, &start),
        }
    }

    fn group(&mut self, name: &str, place: &Location) -> Result<&mut Group> {
        if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(name) {
            return Err(place.error(format!("there are more groups than the limit of {MAX_GROUPS}")));
        }
        Ok(self.groups.entry(name.to_owned()).or_default())
    }

    fn add_child(&mut self, parent: &str, child: &str, place: &Location) -> Result<()> {
        self.group(child, place)?.parents.insert(parent.to_owned(), place.clone());
        Ok(())
    }

    fn add_hosts(&mut self, group: &str, pattern: &str, variables: &Variables, place: &Location) -> Result<()> {
        let (names, port) = pattern::expand(pattern).map_err(|cause| place.error(cause))?;
        for name in names {
            let position = *self.positions.entry(name.clone()).or_insert(self.hosts.len());
            if position == self.hosts.len() {
                // As in Ansible, only the first mention's port counts.
                let port = port.iter().map(|port| Rc::new((Content::text(port), place.clone())));
                let variables = port.map(|port| ("ansible_port".to_owned(), port)).collect();
                self.hosts.push(Host { name, place: place.clone(), groups: BTreeSet::new(), variables });
            }
            self.hosts[position].groups.insert(group.to_owned());
            self.hosts[position].variables.extend(variables.clone());
            self.mentions += 1;
        }
        if self.hosts.len() > MAX_HOSTS || self.mentions > MAX_MENTIONS {
            return Err(place.error(format!("this exceeds the limit of {MAX_HOSTS} hosts, or {MAX_MENTIONS} mentions")));
        }
        Ok(())
    }

    /// The hosts, each with all the groups that it is in, however indirectly, and with what it inherits from them.
    fn members(&self) -> Result<Vec<Host>> {
        let mut ranks = HashMap::new();
        let mut depths = HashMap::from([(ALL, Some(0))]);
        for (name, group) in &self.groups {
            let priority = match group.variables.get(PRIORITY).map(|value| &**value) {
                Some((Content::Text(text), _)) if let Ok(priority) = text.parse::<i64>() => priority,
                Some((_, place)) => return Err(place.error(format!("{PRIORITY} must be a whole number"))),
                None => 1,
            };
            ranks.insert(name.as_str(), (self.depth(name, &mut depths)?, priority, name));
        }
        let member = |host: &Host| {
            let mut pending: Vec<_> = host.groups.iter().map(String::as_str).collect();
            pending.retain(|group| ![ALL, UNGROUPED].contains(group));
            pending.extend(pending.is_empty().then_some(UNGROUPED));
            let mut groups = BTreeSet::from([ALL.to_owned()]);
            while let Some(group) = pending.pop() {
                if groups.insert(group.to_owned()) {
                    pending.extend(self.groups[group].parents.keys().map(String::as_str));
                }
            }
            let mut order: Vec<_> = groups.iter().collect();
            order.sort_by_key(|group| ranks[group.as_str()]);
            let inline = order.iter().map(|group| &self.groups[*group].variables);
            let from_files = order.iter().map(|group| &self.groups[*group].from_files);
            let variables = inline.chain(from_files).chain([&host.variables]).flat_map(Variables::clone).collect();
            Host { name: host.name.clone(), place: host.place.clone(), groups, variables }
        };
        Ok(self.hosts.iter().map(member).collect())
    }

    /// The longest way up to `all`. In `depths`, `None` marks the groups on the way here.
    fn depth<'a>(&'a self, name: &'a str, depths: &mut HashMap<&'a str, Option<usize>>) -> Result<usize> {
        if let Some(Some(depth)) = depths.get(name) {
            return Ok(*depth);
        }
        depths.insert(name, None);
        let mut depth = 1;
        for (parent, place) in &self.groups[name].parents {
            if depths.get(parent.as_str()) == Some(&None) {
                return Err(place.error(format!("group {name} is among its own children; remove it from {parent}")));
            }
            depth = depth.max(self.depth(parent, depths)? + 1);
        }
        depths.insert(name, Some(depth));
        Ok(depth)
    }
}

const EXPORT: &str = "Pipe `ansible-inventory -i FILE --list --yaml` into `-f -`";

/// Like Ansible, takes the first that exists of a file or folder `name`, and of `name` with an extension.
fn read_variables(folder: &Path, name: &str, variables: &mut Variables, ui: &Ui) -> Result<()> {
    const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];
    let names = std::iter::once(name.to_owned()).chain(EXTENSIONS.map(|extension| format!("{name}.{extension}")));
    let found = names.map(|name| folder.join(name)).find(|path| !name.contains('/') && path.exists());
    let mut pending = Vec::from_iter(found);
    let mut count = 0;
    while let Some(path) = pending.pop() {
        count += 1;
        if count > MAX_GROUPS {
            bail!("{} has more than the limit of {MAX_GROUPS} files", folder.join(name).display());
        }
        if path.is_dir() {
            let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let entries: BTreeSet<PathBuf> = entries.with_context(|| format!("cannot read {}", path.display()))?;
            pending.extend(entries.into_iter().rev().filter(|entry| {
                let name = entry.file_name().unwrap_or_default().to_string_lossy();
                let known = entry.extension().is_none_or(|it| EXTENSIONS.iter().any(|known| it == *known));
                known && !name.starts_with('.') && !name.ends_with('~')
            }));
            continue;
        }
        let Input { name, text } = Input::read(&path)?;
        if text.starts_with(VAULT) {
            ui.note(format_args!("Skipping {name}, which is encrypted with ansible-vault"));
        } else {
            yaml::parse_variables(variables, &text, &Location { file: name.into(), line: 1 })?;
        }
    }
    Ok(())
}
