//! The infrastructure provider whose machines are simulated, for rehearsals and benchmarks.
//!
//! ```text
//! InMemoryMachine controller --> providerID
//! InMemoryCluster controller --> Simulator, from the cluster's InMemoryMachines --> Nodes, static Pods, etcd members
//!                                  '--> TLS on loopback: a small Kubernetes API, with port-forward to etcd's
//! ```
//!
//! A simulator is built from the objects in one step, so after a restart it never shows a cluster with Nodes missing.

pub mod api;
mod cluster;
mod endpoint;
mod machine;
mod simulator;

use k8s_openapi::api::rbac::v1::PolicyRule;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rudderpost_api::core::Machine;
use rudderpost_api::crd;
use rudderpost_provider::template::{Endpoint, Request};
use rudderpost_provider::{Descriptor, Infrastructure};
use rudderpost_runtime::{Group, rbac};

use self::api::{InMemoryCluster, InMemoryMachine, InMemoryMachineTemplate};

pub static PROVIDER: Descriptor = Descriptor {
    name: "inmemory",
    clusterctl_name: "infrastructure-inmemory",
    is_default: false,
    owns: |group, kind| group == rudderpost_api::group::INFRASTRUCTURE && kind.starts_with("InMemory"),
    crds,
    rules,
    controllers: |_| {
        Ok(Group::new("inmemory").with(cluster::ClusterController::default()).with(machine::MachineController))
    },
    infrastructure: Some(Infrastructure {
        template,
        credentials_finalizer: None,
        server_state: |_| None,
        node_condition: None,
        is_simulated: true,
        hosts: None,
    }),
};

fn template(request: &Request) -> anyhow::Result<String> {
    anyhow::ensure!(
        request.flavors.is_none() && matches!(request.endpoint, Endpoint::Unset | Endpoint::Variable),
        "a simulated cluster has no flavors, and gets its endpoint by itself; leave out --flavor, --virtual-ip and \
         --control-plane-endpoint"
    );
    Ok(rudderpost_provider::template!("cluster-template-inmemory").into())
}

fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::with_optional_spec(crd::of::<InMemoryCluster>()),
        crd::with_optional_spec(crd::of::<InMemoryMachine>()),
        crd::with_optional_spec(crd::of::<InMemoryMachineTemplate>()),
    ]
}

fn rules() -> Vec<PolicyRule> {
    let own = [rbac::reconcile::<InMemoryCluster>(), rbac::reconcile::<InMemoryMachine>()];
    rbac::common().into_iter().chain(own.into_iter().flatten()).chain([rbac::read::<Machine>()]).collect()
}
