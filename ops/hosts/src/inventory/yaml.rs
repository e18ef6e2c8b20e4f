//! Inventories and variable files in YAML or JSON.

use std::collections::HashSet;

use anyhow::Result;
use rudderpost_manifest as node;
use rudderpost_manifest::{Budget, Dialect, Node, Style};

use super::{Content, EXPORT, Inventory, Location, VAULT, Variables, define};

struct Document<'a> {
    start: &'a Location,
}

pub fn parse(inventory: &mut Inventory, text: &str, start: &Location) -> Result<()> {
    let (document, Some(root)) = Document::read(text, start)? else { return Ok(()) };
    for (name, group) in document.entries(&root, "an inventory")? {
        if name == "plugin" || name == "_meta" {
            return Err(document.place(group).error(format!("only Ansible can read this kind of inventory. {EXPORT}")));
        }
        document.group(inventory, name, group)?;
    }
    Ok(())
}

pub fn parse_variables(variables: &mut Variables, text: &str, start: &Location) -> Result<()> {
    let (document, root) = Document::read(text, start)?;
    root.map_or(Ok(()), |root| document.variables(variables, &root, "a file of variables"))
}

/// A Python dictionary of strings is also a YAML mapping.
pub fn flow_map(text: &str) -> Option<Content> {
    let nowhere = Location { file: "".into(), line: 1 };
    let (document, root) = Document::read(text, &nowhere).ok()?;
    Some(document.content(&root?)).filter(|content| matches!(content, Content::Map(_)))
}

impl<'a> Document<'a> {
    fn read(text: &str, start: &'a Location) -> Result<(Self, Option<Node>)> {
        let document = Self { start };
        let roots: Result<Vec<_>, _> =
            rudderpost_manifest::documents_within(text, Dialect::Ansible, &mut Budget::default()).into_iter().collect();
        let mut roots = roots.map_err(|error| Location { line: error.line, ..start.clone() }.error(error.message))?;
        if let Some(second) = roots.get(1) {
            return Err(document.place(second).error("a second document begins here; Ansible reads files with one"));
        }
        Ok((document, roots.pop()))
    }

    fn place(&self, node: &Node) -> Location {
        Location { line: node.line, ..self.start.clone() }
    }

    fn entries<'n>(&self, node: &'n Node, what: &str) -> Result<&'n [(String, Node)]> {
        let entries = match &node.content {
            node::Content::Map(entries) => entries,
            _ if node.is_null() => return Ok(&[]),
            _ => {
                return Err(self
                    .place(node)
                    .error(format!("{what} must be a mapping: `name:` on each line, without -")));
            }
        };
        let mut seen = HashSet::new();
        match entries.iter().find(|(key, _)| !seen.insert(key)) {
            // Ansible would drop the first, with all the hosts in it.
            Some((key, again)) => Err(self.place(again).error(format!("{key} is given twice; merge the two"))),
            None => Ok(entries),
        }
    }

    fn group(&self, inventory: &mut Inventory, name: &str, group: &Node) -> Result<()> {
        inventory.group(name, &self.place(group))?;
        for (key, section) in self.entries(group, &format!("group {name}"))? {
            let place = self.place(section);
            // Ansible takes a lone name for a mapping with that one key.
            let lone = section.text_at(&[]);
            match (key.as_str(), lone) {
                ("vars", _) => self.variables(&mut inventory.group(name, &place)?.variables, section, key)?,
                ("hosts", Some(pattern)) => inventory.add_hosts(name, pattern, &Variables::new(), &place)?,
                ("children", Some(child)) => inventory.add_child(name, child, &place)?,
                ("hosts", None) => {
                    for (pattern, host) in self.entries(section, key)? {
                        let mut variables = Variables::new();
                        self.variables(&mut variables, host, &format!("what follows host {pattern}"))?;
                        inventory.add_hosts(name, pattern, &variables, &self.place(host))?;
                    }
                }
                ("children", None) => {
                    for (child, body) in self.entries(section, key)? {
                        inventory.add_child(name, child, &self.place(body))?;
                        self.group(inventory, child, body)?;
                    }
                }
                _ => return Err(place.error(format!("group {name} has {key}; a group takes hosts, vars and children"))),
            }
        }
        Ok(())
    }

    fn variables(&self, variables: &mut Variables, node: &Node, what: &str) -> Result<()> {
        let entries = match &node.content {
            node::Content::Map(entries) => entries,
            _ => self.entries(node, what)?,
        };
        entries.iter().try_for_each(|(name, value)| define(variables, name, self.content(value), &self.place(value)))
    }

    fn content(&self, node: &Node) -> Content {
        match &node.content {
            _ if node.is_null() => Content::Null,
            // The tag is `!unsafe`, whose values are not templates, or else `!vault`.
            node::Content::Scalar(text, Style::Tagged) if !text.trim_start().starts_with(VAULT) => {
                Content::Text(text.clone())
            }
            node::Content::Scalar(text, _) => Content::text(text),
            node::Content::List(_) => Content::Opaque("is a list"),
            // How `ansible-inventory` writes the two tags in JSON.
            node::Content::Map(_) if node.get("__ansible_vault").is_some() => Content::text(VAULT),
            node::Content::Map(_) if let Some(text) = node.text_at(&["__ansible_unsafe"]) => Content::Text(text.into()),
            node::Content::Map(entries) => {
                Content::Map(entries.iter().map(|(key, value)| (key.clone(), self.content(value))).collect())
            }
        }
    }
}
