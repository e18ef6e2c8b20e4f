//! What all clouds have in common when they describe themselves, the template of `generate cluster` included.

use std::sync::Arc;

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::PolicyRule;
use rudderpost_api::condition::WAITING;
use rudderpost_api::core::Machine;
use rudderpost_api::group;
use rudderpost_provider::template::{Endpoint, Flavors, Request, for_endpoint};
use rudderpost_provider::{Descriptor, Infrastructure, ServerState, template};
use rudderpost_runtime::{Group, rbac};

use crate::api::reasons;
use crate::{CREDENTIALS_FINALIZER, Cloud, cluster, machine, session};

/// Called in the cloud's own crate, this has the controllers compiled there. The `clusterctl_name` must differ from
/// that of upstream's provider for the same cloud.
pub const fn descriptor<C: Cloud>(
    clusterctl_name: &'static str,
    template: fn(&Request) -> Result<String>,
) -> Descriptor {
    Descriptor {
        name: C::NAME,
        clusterctl_name,
        is_default: false,
        owns: |group, kind| group == group::CLOUDS && cloud_of(kind) == C::NAME,
        crds: crate::schema::crds::<C>,
        rules: rules::<C>,
        controllers: |_| Ok(group::<C>()),
        infrastructure: Some(Infrastructure {
            template,
            credentials_finalizer: Some(CREDENTIALS_FINALIZER),
            server_state,
            node_condition: Some(WAITING),
            is_simulated: false,
            hosts: None,
        }),
    }
}

/// `openstack` for OpenStackMachine.
fn cloud_of(kind: &str) -> String {
    kind.trim_end_matches("Template").trim_end_matches("Machine").trim_end_matches("Cluster").to_lowercase()
}

fn group<C: Cloud>() -> Group {
    let sessions = Arc::<session::Sessions<C>>::default();
    Group::new(C::NAME)
        .with(cluster::ClusterController::new(sessions.clone()))
        .with(machine::MachineController::new(sessions.clone()))
        .with(crate::template::TemplateController::new(sessions))
}

fn rules<C: Cloud>() -> Vec<PolicyRule> {
    let own = [rbac::reconcile::<C::Cluster>(), rbac::reconcile::<C::Machine>()];
    let others = [
        rbac::read::<C::Template>(),
        rbac::write_status::<C::Template>(),
        rbac::read::<Machine>(),
        rbac::read_and::<Secret>(&["patch"]),
    ];
    rbac::common().into_iter().chain(own.into_iter().flatten()).chain(others).collect()
}

fn server_state(reason: &str) -> Option<ServerState> {
    Some(ServerState::Lost(match reason {
        reasons::INSTANCE_DELETED => "has lost its VM",
        reasons::INSTANCE_STOPPED => "has a VM that is not running",
        reasons::INSTANCE_FAILED => "has a VM that has failed",
        reasons::MARK_LOST => "has a VM that is no longer marked as its own",
        reasons::KUBELET_VERSION_MISMATCH => "runs another Kubernetes version than its spec asks for",
        _ => return None,
    }))
}

/// One cloud's part of the template.
pub struct ClusterTemplate {
    /// How its kinds begin, such as `OpenStack`.
    pub kind: &'static str,
    /// The cluster's objects, and as the last document the machine template.
    pub objects: &'static str,
    pub flavors: &'static [&'static str],
    /// Whether a cluster gets a load balancer, because the cloud's networks cannot move a virtual IP.
    pub has_load_balancer: bool,
}

impl ClusterTemplate {
    pub fn render(&self, request: &Request) -> Result<String> {
        let &Self { kind, objects, flavors, has_load_balancer } = self;
        let mut chosen = Flavors::parse(request.flavors, &kind.to_lowercase(), flavors)?;
        let endpoint = match request.endpoint {
            Endpoint::Unset if request.lists_variables && !has_load_balancer => Endpoint::VirtualIp,
            other => other,
        };
        let switch = match (endpoint, has_load_balancer) {
            (Endpoint::Flag | Endpoint::Variable, _) if chosen.0.contains(&"reserved-address") => {
                bail!(
                    "the flavor reserved-address is for the load balancer that --control-plane-endpoint takes the place of"
                )
            }
            (Endpoint::Flag | Endpoint::Variable, _) => "own-endpoint",
            (Endpoint::Unset, true) => "load-balancer",
            (Endpoint::VirtualIp, false) => "virtual-ip",
            (Endpoint::VirtualIp, true) => bail!(
                "this cloud's networks cannot move an address between VMs; leave --virtual-ip out, and the cluster gets a \
             load balancer"
            ),
            (Endpoint::Unset, false) => bail!(
                "the endpoint has to outlast each VM; pass --virtual-ip with a free address on the VMs' network, or \
             --control-plane-endpoint with your load balancer's"
            ),
        };
        chosen.0.push(switch);
        let (cluster, machines) = objects.split_at(objects.rfind("---\n").unwrap_or_default());
        let machines = ["control-plane", "md-0"].map(|role| machines.replace("ROLE", role)).concat();
        let common = template!("clouds/common").replace("CLOUD", kind);
        let common = match endpoint {
            Endpoint::VirtualIp => for_endpoint(&common, template!("flavors/kube-vip")),
            Endpoint::Unset => for_endpoint(&common, template!("clouds/local-endpoint")),
            Endpoint::Flag | Endpoint::Variable => common,
        };
        let whole = [&common, "---\n", cluster, &machines].concat();
        Ok(chosen.complete(&whole, request))
    }
}
