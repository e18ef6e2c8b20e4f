//! Publishes when the cluster's certificates expire, and says when one needs its user.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::controlplane::{CERTIFICATES_EXPIRING, CertificateName, CertificateStatus};
use rudderpost_api::operation::Kind;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_pki::Certificates;

use super::renewal::{self, days};
use super::{Plan, outdated};
use crate::snapshot::{ObservedMachine, Snapshot};

/// A new CA has to reach every Machine and every kubeconfig that has been handed out.
const AUTHORITY_NOTICE_DAYS: i64 = 365;
const OTHER_NOTICE_DAYS: i64 = 30;

const IN_SECRETS: [(CertificateName, Purpose); 4] = [
    (CertificateName::ClusterCA, Purpose::ClusterCa),
    (CertificateName::EtcdCA, Purpose::EtcdCa),
    (CertificateName::FrontProxyCA, Purpose::FrontProxyCa),
    (CertificateName::APIServerEtcdClient, Purpose::ApiServerEtcdClient),
];

struct Expiry {
    name: CertificateName,
    source: String,
    end: Timestamp,
    renewal: Option<Timestamp>,
    /// How long before the end its user is told, and what to do then.
    notice: SignedDuration,
    advice: String,
}

/// `kubeconfig_renewal` is when this controller issues the kubeconfig again.
pub fn report(
    plan: &mut Plan,
    snapshot: &Snapshot,
    cluster: &str,
    kubeconfig_renewal: Option<Timestamp>,
    now: Timestamp,
) {
    let staying = snapshot.machines.iter().filter(|observed| !observed.machine.is_deleting());
    let mut all: Vec<Expiry> = staying.filter_map(|observed| of_machine(snapshot, observed)).collect();
    for (name, purpose) in IN_SECRETS {
        all.extend(snapshot.secrets.certificates(purpose).ok().map(|it| of_secret(name, purpose, cluster, &it)));
    }
    all.extend(snapshot.secrets.kubeconfig_client().map(|client| Expiry {
        renewal: kubeconfig_renewal,
        ..of_secret(CertificateName::Kubeconfig, Purpose::Kubeconfig, cluster, &client)
    }));
    all.sort_by_key(|it| (it.end, it.name));

    let (mut listed, mut warnings) = (Vec::<CertificateStatus>::new(), Vec::new());
    for Expiry { name, source, end, renewal, notice, advice } in &all {
        if end.duration_since(now) <= *notice {
            let (verb, date) = (if *end <= now { "expired" } else { "expires" }, end.strftime("%Y-%m-%d"));
            warnings.push(format!("* A certificate of {source} {verb} on {date}. {advice}"));
        }
        if listed.iter().all(|other| other.name != *name) {
            let (expiry_date, renewal_date) = (Some(whole_seconds(*end)), renewal.map(whole_seconds));
            listed.push(CertificateStatus { name: *name, source: source.clone(), expiry_date, renewal_date });
        }
    }
    plan.status().certificates = listed;
    if warnings.is_empty() {
        return plan.dropped_conditions.push(CERTIFICATES_EXPIRING);
    }
    let (message, has_expired) = (warnings.join("\n"), all.iter().any(|it| it.end <= now));
    if !snapshot.control_plane.is_true(CERTIFICATES_EXPIRING) {
        plan.warning(CERTIFICATES_EXPIRING, &message);
    }
    let reason = if has_expired { "Expired" } else { "Expiring" };
    plan.set(Condition::new(CERTIFICATES_EXPIRING, true, reason).with_message(message));
}

/// The API server keeps no fractions, and a status that it has rounded would be written in every pass.
fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

fn of_machine(snapshot: &Snapshot, observed: &ObservedMachine) -> Option<Expiry> {
    let (control_plane, machine) = (&*snapshot.control_plane, &*observed.machine);
    let (by_rollout, lead) = (outdated::renewal_due(control_plane, machine), renewal::lead(control_plane, observed));
    let can_renew = observed.infrastructure.as_ref().is_some_and(|server| server.offers(Kind::Update));
    let (notice, advice) = if can_renew || by_rollout.is_some() {
        (lead / 2, "Renewal is overdue: see the KubeadmControlPlane's Waiting or Stalled condition".into())
    } else {
        let (name, namespace) = (control_plane.name(), control_plane.metadata.namespace.as_deref().unwrap_or_default());
        let patch = format!(
            r#"{{"spec":{{"rollout":{{"before":{{"certificatesExpiryDays":{}}}}}}}}}"#,
            (lead.as_hours() / 24).max(7)
        );
        let advice = format!(
            "The infrastructure provider cannot renew certificates in place. To replace Machines before theirs \
             expire, run `kubectl patch kcp {name} -n {namespace} --type merge -p '{patch}'`"
        );
        (lead, advice)
    };
    Some(Expiry {
        name: CertificateName::Machines,
        source: format!("Machine {}", machine.name()),
        end: outdated::certificates_expiry(machine)?,
        renewal: by_rollout.into_iter().chain(renewal::due(control_plane, observed)).min(),
        notice,
        advice,
    })
}

fn of_secret(name: CertificateName, purpose: Purpose, cluster: &str, certificate: &Certificates) -> Expiry {
    let (start, end) = (certificate.not_before(), certificate.not_after());
    let (notice, advice) = match name {
        CertificateName::Kubeconfig => {
            (OTHER_NOTICE_DAYS, "Replace the kubeconfig, or delete the Secret to get a new one")
        }
        CertificateName::APIServerEtcdClient => (OTHER_NOTICE_DAYS, "Put a new certificate into that Secret"),
        _ => (
            AUTHORITY_NOTICE_DAYS,
            "CAs are not renewed automatically, because every Machine and client must trust the new CA",
        ),
    };
    Expiry {
        name,
        source: format!("Secret {}", purpose.secret_name(cluster)),
        end,
        renewal: None,
        // One that was made to be short-lived is not near its end on its first day.
        notice: days(notice).min(end.duration_since(start) / 3),
        advice: advice.into(),
    }
}
