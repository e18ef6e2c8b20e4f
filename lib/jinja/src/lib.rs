//! Expands the Jinja that cloud-init would, with variables that describe the host.

use std::net::{IpAddr, Ipv4Addr};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::{Value, json};

/// The most that bootstrap data may hold once it is rendered, and its files once they are decompressed. A Secret holds
/// 1 MiB.
pub const MAX_SIZE: usize = 8 << 20;

/// One unit pays for an instruction or for 64 bytes, so this bounds time, memory and output alike.
const FUEL: u64 = MAX_SIZE as u64 / 64;

const KNOWN: &str = "local_hostname, instance_id and availability_zone, also under v1; and under ds.meta_data, \
                     hostname, local_hostname, name, instance_id, uuid, failure_domain and, where they are known, \
                     provider_id, node_address, node_ipv4, node_ipv6 and local_ipv4";

/// What bootstrap data can learn about its host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variables {
    pub hostname: String,
    pub machine_id: String,
    pub instance_id: String,
    pub provider_id: String,
    pub node_address: Option<String>,
    /// The host's address in the IP family that `node_address` is not of.
    pub second_node_address: Option<IpAddr>,
    pub failure_domain: Option<String>,
}

impl Variables {
    /// Templates paste the values into YAML and shell with no escaping, so only plain words may be among them.
    fn check(&self) -> Result<(), String> {
        for (what, value, others) in [
            ("host name", self.hostname.as_str(), "._-"),
            ("machine ID", &self.machine_id, "._-"),
            ("instance ID", &self.instance_id, "._-"),
            ("provider ID", &self.provider_id, "._-:/"),
            ("node address", self.node_address.as_deref().unwrap_or_default(), ".:"),
            ("failure domain", self.failure_domain.as_deref().unwrap_or_default(), "._-"),
        ] {
            if !is_plain(value, others) || value.len() > 512 {
                return Err(format!(
                    "the {what} is not safe to put into a template; use at most 512 characters, only letters, digits \
                     and {others}, and no leading dash"
                ));
            }
        }
        Ok(())
    }

    fn context(&self) -> Value {
        let domain = self.failure_domain.as_deref().unwrap_or_default();
        let mut meta_data = json!({
            "hostname": self.hostname,
            "local_hostname": self.hostname,
            "name": self.hostname,
            "instance_id": self.instance_id,
            "uuid": self.machine_id,
            "failure_domain": domain,
        });
        if !self.provider_id.is_empty() {
            meta_data["provider_id"] = json!(self.provider_id);
        }
        if let Some(address) = &self.node_address {
            meta_data["node_address"] = json!(address);
            if address.parse::<Ipv4Addr>().is_ok() {
                meta_data["local_ipv4"] = json!(address);
            }
        }
        let first = self.node_address.as_deref().and_then(|address| address.parse::<IpAddr>().ok());
        for address in self.second_node_address.into_iter().chain(first) {
            meta_data[if address.is_ipv4() { "node_ipv4" } else { "node_ipv6" }] = json!(address);
        }
        // cloud-init offers each key of v1 at the top too, and each key of meta_data with dashes.
        for (key, value) in meta_data.as_object().cloned().unwrap_or_default() {
            meta_data[key.replace('_', "-")] = value;
        }
        let v1 = json!({"local_hostname": self.hostname, "instance_id": self.instance_id, "availability_zone": domain});
        let mut context = v1.clone();
        context["v1"] = v1;
        context["ds"] = json!({"meta_data": meta_data});
        context
    }
}

/// As in cloud-init, text without the `## template: jinja` line is no template.
pub fn render(text: &str, variables: &Variables) -> Result<String, String> {
    let (first_line, source) = text.split_once('\n').unwrap_or((text, ""));
    if !first_line.split_whitespace().collect::<String>().eq_ignore_ascii_case("##template:jinja") {
        return Ok(text.to_owned());
    }
    variables.check()?;
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.map_err(|error| explain(&error, source))?);

    let rendered = environment.render_str(source, Serde(variables.context()));
    // The empty first line keeps the line numbers of later errors true.
    Ok(format!("\n{}", rendered.map_err(|error| explain(&error, source))?))
}

fn explain(error: &minijinja::Error, source: &str) -> String {
    let line = error.line().unwrap_or_default() + 1;
    let advice = "if it is not meant as Jinja, put it between {% raw %} and {% endraw %}, or encode the file in base64";
    match error.kind() {
        ErrorKind::UndefinedError => {
            let name = error.range().map(|range| variable_around(source, range)).unwrap_or_default();
            format!(
                "line {line} uses the Jinja variable {}, which this host does not have; {advice}. The available \
                 variables are {KNOWN}",
                escape_for_display(name)
            )
        }
        ErrorKind::OutOfFuel => {
            format!("expanding the Jinja template takes more than {FUEL} operations or {} MiB", MAX_SIZE >> 20)
        }
        kind => format!("the Jinja on line {line} cannot be expanded ({kind}); {advice}"),
    }
}

/// Widens an error's range, which may cover only the last part of `ds.meta_data.x`, to the whole name.
fn variable_around(source: &str, range: std::ops::Range<usize>) -> &str {
    let outside_name = |c: char| !(c.is_ascii_alphanumeric() || "_.-[]'\"".contains(c));
    let start = source.get(..range.start).map_or(0, |before| before.trim_end_matches(|c| !outside_name(c)).len());
    source.get(start..).and_then(|rest| rest.split(outside_name).next()).unwrap_or_default()
}

/// Whether `text` can stand unquoted in any file or command: letters, digits and `others`, with no dash first.
pub fn is_plain(text: &str, others: &str) -> bool {
    !text.starts_with('-') && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

/// A name from bootstrap data, made safe to show.
pub fn escape_for_display(name: &str) -> String {
    name.chars().take(120).flat_map(char::escape_debug).collect()
}
