//! When a cluster's certificates expire, for those who may not read its Secrets.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::KubeadmControlPlane;
use crate::{apply, choice, model};

/// One certificate, or the first to expire of those on the Machines.
#[apply(model)]
pub struct CertificateStatus {
    /// `Machines` stands for all of kubeadm's certificates on control-plane Machines. `Kubeconfig` is the client
    /// certificate in the kubeconfig Secret, and `APIServerEtcdClient` the one for an external etcd.
    pub name: CertificateName,
    /// The Secret that holds it, or the Machine whose certificates expire first.
    #[schemars(length(max = 512))]
    pub source: String,
    /// When it expires.
    pub expiry_date: Option<Time>,
    /// When the controller renews it. Unset if you have to renew it yourself.
    pub renewal_date: Option<Time>,
}

#[apply(choice)]
#[derive(derive_more::Display)]
pub enum CertificateName {
    #[default]
    Machines,
    Kubeconfig,
    ClusterCA,
    EtcdCA,
    FrontProxyCA,
    APIServerEtcdClient,
}

impl KubeadmControlPlane {
    /// The certificate that expires first, CAs and the kubeconfig included.
    pub fn earliest_certificate(&self) -> Option<&CertificateStatus> {
        let dated = self.status.as_ref()?.certificates.iter().filter_map(|it| Some((it.expiry_date.as_ref()?.0, it)));
        dated.min_by_key(|(expiry, _)| *expiry).map(|(_, certificate)| certificate)
    }
}
