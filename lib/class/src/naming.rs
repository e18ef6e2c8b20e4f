//! The names of the objects that a class makes.

use std::sync::LazyLock;

use regex::Regex;
use rudderpost_api::core::{ClassNaming, ClusterClassSpec};
use rudderpost_api::meta::DNS_SUBDOMAIN;
use rudderpost_go_template::{Data, Template};
use serde_json::json;

/// A name becomes a label's value.
const MAX_LENGTH: usize = 63;

/// What one name is made from.
pub struct Naming<'a> {
    pub cluster: &'a str,
    /// For workers: `machineDeployment` or `machinePool`, and their name in the topology.
    pub workers: Option<(&'a str, &'a str)>,
    pub random: &'a str,
}

impl Naming<'_> {
    pub fn default_name(&self) -> String {
        let parts = [Some(self.cluster), self.workers.map(|(_, name)| name), Some(self.random)];
        self.shortened(Vec::from_iter(parts.into_iter().flatten()).join("-"))
    }

    pub fn name(&self, naming: Option<&ClassNaming>) -> Result<String, String> {
        static VALID: LazyLock<Regex> = LazyLock::new(|| Regex::new(DNS_SUBDOMAIN).expect("it is valid"));
        let Some(source) = naming.and_then(|it| it.template.as_deref()) else { return Ok(self.default_name()) };
        let mut data = json!({"cluster": {"name": self.cluster}, "random": self.random});
        self.workers.into_iter().for_each(|(key, name)| data[key] = json!({"topologyName": name}));
        let name = self.shortened(Template::parse(source)?.strict().render(&Data::new(&data))?);
        match VALID.is_match(&name) {
            true => Ok(name),
            false => Err(format!(
                "it gives names like {name:?}. Use lower-case letters and digits, with - or . between them"
            )),
        }
    }

    fn shortened(&self, name: String) -> String {
        match name.len() > MAX_LENGTH {
            true => format!("{}{}", &name[..name.floor_char_boundary(MAX_LENGTH - self.random.len())], self.random),
            false => name,
        }
    }
}

pub fn check_all(spec: &ClusterClassSpec) -> Result<(), String> {
    let own = [("infrastructure", &spec.infrastructure.naming), ("controlPlane", &spec.control_plane.defaults.naming)];
    let deployments = spec.deployments().iter().map(|it| ("machineDeployment", &it.worker));
    let workers = deployments.chain(spec.pools().iter().map(|it| ("machinePool", &it.worker)));
    let workers =
        workers.map(|(key, it)| (format!("workers.{key}s[{}]", it.class), Some((key, "workers")), &it.defaults.naming));
    for (path, workers, naming) in own.into_iter().map(|(path, naming)| (path.to_owned(), None, naming)).chain(workers)
    {
        let example = Naming { cluster: "cluster", workers, random: "xxxxx" };
        example.name(naming.as_ref()).map_err(|cause| format!("spec.{path}.naming.template: {cause}"))?;
    }
    Ok(())
}
