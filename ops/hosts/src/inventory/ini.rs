//! Ansible's INI format, which no INI library reads: its lines are split as a shell would, and hold Python literals.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{Content, Inventory, Location, UNGROUPED, Variables, define, yaml};

fn expression(text: &str) -> Regex {
    Regex::new(text).expect("a valid expression")
}

static SECTION: LazyLock<Regex> = LazyLock::new(|| expression(r"^\[([^:\]\s]+)(?::([A-Za-z]\w+))?\]\s*(?:[#;].*)?$"));
static CHILD: LazyLock<Regex> = LazyLock::new(|| expression(r"^([^:\]\s]+)\s*(?:[#;].*)?$"));
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| expression(r#"^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')\s*(?:#.*)?$"#));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| expression(r#"\\([\\'"])"#));
static DICTIONARY: LazyLock<Regex> = LazyLock::new(|| expression(r#"^\{\s*['"}]"#));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| expression(r"^([1-9][0-9]*)\s*#"));

pub fn parse(inventory: &mut Inventory, text: &str, start: &Location) -> Result<()> {
    let mut declared: HashSet<String> = inventory.groups.keys().cloned().collect();
    let mut mentioned = Vec::new();
    let (mut group, mut kind) = (UNGROUPED, "hosts");
    for (index, line) in text.lines().map(str::trim).enumerate() {
        let place = Location { line: index + 1, ..start.clone() };
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(section) = SECTION.captures(line) {
            let part = |index| section.get(index).map(|part| part.as_str());
            (group, kind) = (part(1).unwrap_or_default(), part(2).unwrap_or("hosts"));
            match kind {
                "hosts" | "children" => drop(declared.insert(group.to_owned())),
                "vars" => mentioned.push((group, place.clone())),
                _ => return Err(place.error(format!("a section ends with :vars or :children, not with :{kind}"))),
            }
            inventory.group(group, &place)?;
        } else if line.starts_with('[') && line.ends_with(']') {
            return Err(place.error("write a section as [group], [group:vars] or [group:children], without spaces"));
        } else if kind == "vars" {
            let (name, value) = line.split_once('=').ok_or_else(|| place.error("write a variable as NAME=VALUE"))?;
            define(&mut inventory.group(group, &place)?.variables, name.trim(), literal(value.trim()), &place)?;
        } else if kind == "children" {
            let child = CHILD.captures(line).and_then(|child| child.get(1));
            let child = child.ok_or_else(|| place.error("under :children, write one group's name on each line"))?;
            inventory.add_child(group, child.as_str(), &place)?;
            mentioned.push((child.as_str(), place));
        } else {
            hosts(inventory, group, line, &place)?;
        }
    }
    match mentioned.iter().find(|(group, _)| !declared.contains(*group)) {
        Some((group, place)) => {
            Err(place.error(format!("there is no group {group}; correct the name, or add [{group}]")))
        }
        None => Ok(()),
    }
}

fn hosts(inventory: &mut Inventory, group: &str, line: &str, place: &Location) -> Result<()> {
    // It looks like a space, and would join two variables into one.
    if line.split(" #").next().is_some_and(|line| line.contains('\u{a0}')) {
        return Err(place.error("the line has a no-break space; replace it with a plain one"));
    }
    let words = shlex::split(line).ok_or_else(|| place.error("a quote is not closed, or the line ends with \\"))?;
    let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
    if pattern.contains('=') {
        return Err(place.error(format!("a host's name must come first; a group's variables go under [{group}:vars]")));
    }
    let mut variables = Variables::new();
    for (index, word) in assignments.iter().enumerate() {
        // The word may be half of a password.
        let (name, value) = word.split_once('=').ok_or_else(|| {
            let advice = "put a value with spaces in quotes, and begin a comment with #";
            place.error(format!("word {} is not NAME=VALUE; {advice}", index + 2))
        })?;
        define(&mut variables, name, literal(value), place)?;
    }
    inventory.add_hosts(group, pattern, &variables, place)
}

/// What is a Python literal loses its quotes and its comment. Anything else is text as it stands.
fn literal(text: &str) -> Content {
    if let Some(inside) = QUOTED.captures(text).and_then(|quoted| quoted.get(1).or(quoted.get(2))) {
        return Content::text(&ESCAPE.replace_all(inside.as_str(), "$1"));
    }
    match Content::text(NUMBER.captures(text).and_then(|number| number.get(1)).map_or(text, |number| number.as_str())) {
        Content::Text(text) if text == "None" => Content::Null,
        Content::Text(text)
            if DICTIONARY.is_match(&text)
                && let Some(map) = yaml::flow_map(&text) =>
        {
            map
        }
        content => content,
    }
}
