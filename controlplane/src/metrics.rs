//! The metrics that a control plane's spec and status hold.

use rudderpost_api::MetaExt;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_runtime::{Gauge, Samples};

const DESIRED: Gauge =
    Gauge { name: "control_plane_desired_replicas", help: "How many Machines a KubeadmControlPlane should have." };
const EXPIRY: Gauge = Gauge {
    name: "control_plane_certificates_expiry_timestamp_seconds",
    help: "The earliest expiry of a certificate on the Machines of a KubeadmControlPlane, in Unix seconds.",
};
const CERTIFICATES: Gauge = Gauge {
    name: "certificate_expiry_timestamp_seconds",
    help: "The earliest expiry of each kind of certificate of a KubeadmControlPlane, CAs and kubeconfig included, in \
           Unix seconds.",
};
const MEMBERS: Gauge =
    Gauge { name: "etcd_members", help: "The etcd members of a KubeadmControlPlane, by their state." };
const ALARMS: Gauge =
    Gauge { name: "etcd_alarms", help: "The etcd members of a KubeadmControlPlane that have an alarm." };
const TOLERATED: Gauge = Gauge {
    name: "etcd_failures_tolerated",
    help: "How many more etcd members of a KubeadmControlPlane may fail; -1 without a quorum.",
};

pub fn measure(control_plane: &KubeadmControlPlane, cluster: Option<&str>, samples: &mut Samples) {
    let labels = [
        ("namespace", control_plane.metadata.namespace.as_deref().unwrap_or_default()),
        ("name", control_plane.name()),
        ("cluster_name", cluster.unwrap_or_default()),
    ];
    // One that is going loses its members on purpose.
    if control_plane.is_deleting() {
        return samples.add(DESIRED, &labels, 0);
    }
    samples.add(DESIRED, &labels, control_plane.spec.replicas.unwrap_or(1).into());
    let Some(status) = &control_plane.status else { return };
    if let Some(expiry) = &status.certificates_expiry_date {
        samples.add(EXPIRY, &labels, expiry.0.as_second());
    }
    for (name, expiry) in status.certificates.iter().filter_map(|it| Some((it.name, it.expiry_date.as_ref()?))) {
        let name = format!("{name:?}");
        samples.add(CERTIFICATES, &[&labels[..], &[("certificate", &name)]].concat(), expiry.0.as_second());
    }
    let Some(etcd) = &status.etcd else { return };
    samples.add(TOLERATED, &labels, etcd.failures_tolerated.unwrap_or(-1).into());
    for member in &etcd.members {
        samples.add(MEMBERS, &[&labels[..], &[("state", &format!("{:?}", member.state))]].concat(), 1);
        for alarm in &member.alarms {
            samples.add(ALARMS, &[&labels[..], &[("alarm", alarm)]].concat(), 1);
        }
    }
}
