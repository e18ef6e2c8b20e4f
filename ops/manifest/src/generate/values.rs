//! Where variables get their values, besides flags.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rudderpost_manifest::variables::environment;
use rudderpost_manifest::{Budget, Content, Dialect};
use rudderpost_ops_management::input::Input;

/// The file's variables, by their names in upper case: clusterctl ignores case there.
#[derive(Default)]
pub struct Values(BTreeMap<String, String>);

impl Values {
    pub fn read(file: Option<&std::path::Path>) -> Result<Self> {
        match file {
            Some(path) if path == "-" => bail!("--config takes a file; standard input is for the template"),
            Some(path) => Self::parse(&Input::read(path)?),
            None => Ok(Self::default()),
        }
    }

    pub(super) fn parse(input: &Input) -> Result<Self> {
        let mut values = BTreeMap::new();
        for document in rudderpost_manifest::documents_within(&input.text, Dialect::Ansible, &mut Budget::default()) {
            let entries = match document.map(|node| (node.line, node.content)) {
                Ok((_, Content::Map(entries))) => entries,
                Ok((line, _)) => bail!("{}:{line}: write each variable as `NAME: value`", input.name),
                Err(error) => bail!("{}:{}: {}", input.name, error.line, error.message),
            };
            for (name, node) in entries {
                let value = match &node.content {
                    _ if node.is_null() => continue,
                    Content::Scalar(text, _) => text.clone(),
                    _ => node.to_json().to_string(),
                };
                values.insert(name.to_uppercase(), value);
            }
        }
        Ok(Self(values))
    }

    pub fn get(&self, name: &str) -> Option<String> {
        environment(name).or_else(|| self.0.get(&name.to_uppercase()).cloned())
    }
}
