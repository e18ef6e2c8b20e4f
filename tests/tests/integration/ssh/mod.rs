//! The SSH provider against real sshd in lab hosts. No test here runs kubeadm.

mod access;
mod bastion;
mod cleaning;
mod cloud_config;
mod controllers;
mod enrolment;
mod executor;
mod firewall;
mod installation;
mod leftovers;
mod listing;
mod moving;
mod preflight;
mod redfish;
mod scenarios;
mod schemas;

use rudderpost_ssh::api::HostClaim;
use rudderpost_ssh::cloud_config::{Variables, compile};
use rudderpost_ssh::host::{Host, Marker, Run};
use rudderpost_ssh::transport::{Credentials, Target};
use rudderpost_tests::{Lab, eventually};

fn target(lab: &Lab, host: u32) -> Target {
    let host_keys = vec![lab.host_key(host).parse().unwrap()];
    Target { address: lab.address(host), port: 22, user: "root".into(), host_keys, bastion: None }
}

fn key(private_key: &str) -> Credentials {
    Credentials { private_key: Some(private_key.into()), ..Default::default() }
}

async fn connect(lab: &Lab, host: u32) -> Host {
    Host::connect(&target(lab, host), &key(&lab.private_key())).await.unwrap()
}

fn claim(id: &str) -> HostClaim {
    HostClaim {
        id: id.into(),
        machine: "m".into(),
        cluster: "c".into(),
        cluster_id: Some("first".into()),
        ..Default::default()
    }
}

async fn start(host: &mut Host, claim_id: &str, document: &str) -> Result<(), rudderpost_ssh::transport::Error> {
    let variables = Variables {
        hostname: "host".into(),
        machine_id: "id".into(),
        instance_id: claim_id.into(),
        provider_id: "ssh://host/claim".into(),
        ..Default::default()
    };
    let data = format!("#cloud-config\n{document}");
    host.start(claim_id, &compile(data.as_bytes(), &variables, &Default::default()).unwrap()).await
}

async fn marker(host: &mut Host, claim_id: &str) -> Marker {
    host.inspect(Some(claim_id)).await.unwrap().marker
}

/// Marks the host, runs the document, and says how that ended.
async fn run(host: &mut Host, claim_id: &str, document: &str) -> Run {
    host.mark("default", &claim(claim_id)).await.unwrap();
    start(host, claim_id, document).await.unwrap();
    outcome(host, claim_id).await
}

async fn outcome(host: &mut Host, claim_id: &str) -> Run {
    eventually("the run to end", async || match marker(host, claim_id).await {
        Marker::Ours(Run::Running { .. }) => None,
        Marker::Ours(run) => Some(run),
        other => panic!("the marker is {other:?}"),
    })
    .await
}
