//! SSHMachineTemplate: publishes the size of its hosts, which cluster-autoscaler needs to scale up from zero.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Controller, Plan, Result, View, Writer};

use crate::api::{Facts, SSHHost, SSHMachineTemplate, TemplateNodeInfo, reasons};

pub struct TemplateController;

type Snapshot = (Arc<SSHMachineTemplate>, Vec<Arc<SSHHost>>);

impl Controller for TemplateController {
    type Kind = SSHMachineTemplate;
    type Snapshot = Snapshot;
    type Action = Infallible;

    const FINALIZER: Option<&'static str> = None;
    const COALESCE: Duration = Duration::from_secs(1);

    async fn observe(&self, template: Arc<SSHMachineTemplate>, view: &View) -> Result<Snapshot> {
        Ok((template, view.list_all().await?))
    }

    /// Any of the hosts may be the next to be claimed, so only what the smallest has can be promised.
    fn plan((template, hosts): &Snapshot, _: Timestamp) -> Plan<SSHMachineTemplate, Infallible> {
        let mut plan = Plan::new(&**template);
        let (selector, cluster) = (template.spec.template.spec.host_selector.as_ref(), Self::cluster_name(template));
        let is_offered = |host: &&Arc<SSHHost>| {
            let is_reserved = host.spec.reserved_for.as_deref().is_some_and(|other| Some(other) != cluster);
            !host.is_deleting()
                && !host.is_unclaimable()
                && !is_reserved
                && selector.is_none_or(|it| it.selects(&***host))
        };
        let all: Vec<&Facts> = hosts.iter().filter(is_offered).filter_map(|host| host.facts()).collect();
        let least = |amount: fn(&Facts) -> Option<i64>| all.iter().filter_map(|facts| amount(facts)).min();
        let amounts = [
            ("cpu", least(|facts| facts.cpus.map(i64::from)), ""),
            ("memory", least(|facts| facts.memory_mib), "Mi"),
            ("ephemeral-storage", least(|facts| facts.disk_gib), "Gi"),
        ];
        let known =
            amounts.into_iter().filter_map(|(name, amount, unit)| Some((name.into(), format!("{}{unit}", amount?))));
        plan.status().capacity = known.collect();
        let is_common = |architecture: &String| all.iter().all(|it| it.architecture == *architecture);
        plan.status().node_info = all.first().map(|first| TemplateNodeInfo {
            architecture: Some(first.architecture.clone()).filter(is_common),
            operating_system: Some("linux".into()),
        });
        if all.is_empty() {
            let message = format!(
                "The capacity of SSHMachineTemplate {} is unknown until it selects an SSHHost that has been checked. Add \
                 one with `rudderpost host add`",
                template.name()
            );
            plan.wait(reasons::NO_HOST_AVAILABLE, message);
        }
        plan
    }

    async fn apply(&self, action: Infallible, _: &Snapshot, _: &Writer) -> Result<()> {
        match action {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn host(role: &str, spec: Value, (cpus, memory, architecture): (i32, i64, &str)) -> Arc<SSHHost> {
        let facts = Facts {
            cpus: Some(cpus),
            memory_mib: Some(memory),
            architecture: architecture.into(),
            ..Default::default()
        };
        let mut host = json!({"metadata": {"labels": {"role": role}}, "spec": SSHHost::default().spec, "status": {"facts": facts}});
        json_patch::merge(&mut host["spec"], &spec);
        serde_json::from_value(host).unwrap()
    }

    #[test]
    fn promises_what_the_smallest_host_that_it_could_get_has() {
        let spec = json!({"template": {"spec": {"hostSelector": {"matchLabels": {"role": "worker"}}}}});
        let template: Arc<SSHMachineTemplate> = serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
        let mut hosts = vec![
            host("control-plane", json!({}), (1, 1, "arm64")),
            host("worker", json!({"unclaimable": true}), (1, 1, "arm64")),
            host("worker", json!({"reservedFor": "other"}), (1, 1, "arm64")),
        ];
        let planned =
            |hosts: &[Arc<SSHHost>]| TemplateController::plan(&(template.clone(), hosts.to_vec()), Timestamp::MIN);
        assert_eq!(planned(&hosts).outcome.reason(), Some(reasons::NO_HOST_AVAILABLE));
        hosts.extend([host("worker", json!({}), (8, 4096, "amd64")), host("worker", json!({}), (4, 8192, "amd64"))]);
        let system = json!({"architecture": "amd64", "operatingSystem": "linux"});
        assert_eq!(
            json!(planned(&hosts).status()),
            json!({"capacity": {"cpu": "4", "memory": "4096Mi"}, "nodeInfo": system})
        );
        hosts.push(host("worker", json!({}), (8, 8192, "arm64")));
        assert_eq!(json!(planned(&hosts).status())["nodeInfo"], json!({"operatingSystem": "linux"}));
    }
}
