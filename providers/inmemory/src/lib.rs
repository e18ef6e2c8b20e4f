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
mod pool;
mod simulator;

use k8s_openapi::api::rbac::v1::PolicyRule;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rudderpost_api::core::{Machine, MachinePool};
use rudderpost_api::crd;
use rudderpost_provider::template::{Endpoint, Request, TOPOLOGY};
use rudderpost_provider::{Descriptor, Infrastructure, template};
use rudderpost_runtime::{Group, rbac};

use self::api::{InMemoryCluster, InMemoryMachine, InMemoryMachinePool, InMemoryMachineTemplate};

pub static PROVIDER: Descriptor = Descriptor {
    name: "inmemory",
    clusterctl_name: "infrastructure-inmemory",
    is_default: false,
    owns: |group, kind| group == rudderpost_api::group::INFRASTRUCTURE && kind.starts_with("InMemory"),
    crds,
    rules,
    controllers: |_| {
        Ok(Group::new("inmemory")
            .with(cluster::ClusterController::default())
            .with(machine::MachineController)
            .with(pool::PoolController))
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
        matches!(request.endpoint, Endpoint::Unset | Endpoint::Variable),
        "a simulated cluster gets its endpoint by itself; leave out --virtual-ip and --control-plane-endpoint"
    );
    Ok(match request.flavors {
        None => template!("cluster-template-inmemory").into(),
        Some(TOPOLOGY) => [template!("topology-inmemory"), template!("class-inmemory")].concat(),
        Some("topology,no-class") => template!("topology-inmemory").into(),
        Some(_) => anyhow::bail!("a simulated cluster has no flavors but topology and topology,no-class"),
    })
}

fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::with_optional_spec(crd::of::<InMemoryCluster>()),
        crd::with_optional_spec(crd::of::<InMemoryMachine>()),
        crd::with_optional_spec(crd::of::<InMemoryMachineTemplate>()),
        crd::with_optional_spec(crd::of::<InMemoryMachinePool>()),
        crd::template_of(crd::of::<InMemoryCluster>(), &["controlPlaneEndpoint"]),
        crd::template_of(crd::of::<InMemoryMachinePool>(), &["providerIDList"]),
    ]
}

fn rules() -> Vec<PolicyRule> {
    let own = [
        rbac::reconcile::<InMemoryCluster>(),
        rbac::reconcile::<InMemoryMachine>(),
        rbac::reconcile::<InMemoryMachinePool>(),
    ];
    let for_pools = [
        rbac::read::<MachinePool>(),
        rbac::read_and::<InMemoryMachine>(&["create"]),
        rbac::read_and::<Machine>(&["delete"]),
    ];
    rbac::common().into_iter().chain(own.into_iter().flatten()).chain(for_pools).collect()
}
