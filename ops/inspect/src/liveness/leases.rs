//! The controllers' Leases, and what each says about its holder.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ListParams};
use kube::core::ObjectMeta;
use rudderpost_api::MetaExt;
use rudderpost_ops_management::{Target, text};
use rudderpost_ops_providers::Provider;
use rudderpost_runtime::{Shard, lease};

/// Removing the holder does not stamp a Lease, so its time is that of the last renewal, up to this much earlier.
const RELEASE_LAG: SignedDuration = SignedDuration::from_secs(6);

/// The Leases of Rudderpost's controllers at one moment.
#[derive(Clone, Debug, Default)]
pub struct Leases {
    pub all: Vec<Lease>,
    /// Why they could not be read.
    pub unreadable: Option<String>,
    /// By the API server's clock, which also stamps the objects. A Lease's own times come from the manager's clock.
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Held,
    /// With the evidence.
    Ended(String),
    /// There is no Lease, or the controller has worked since it ended.
    Unknown,
}

impl Leases {
    pub async fn read(target: &Target, namespace: &str) -> Self {
        // The time comes first, so that a slow read cannot age the Leases.
        let now = server_time(target).await.unwrap_or_else(Timestamp::now);
        match list(target, namespace).await {
            Ok(all) => Self { all, unreadable: None, now },
            Err(error) => Self { all: Vec::new(), unreadable: Some(text::explain(&error.into())), now },
        }
    }

    /// Whether a manager whose share passes `covers` leads `controller`. `last_work` is the controller's last write.
    pub fn lease_state(
        &self,
        controller: &str,
        covers: impl Fn(&Shard) -> bool,
        last_work: Option<Timestamp>,
    ) -> LeaseState {
        let is_its = |lease: &&Lease| {
            Shard::of_lease(*lease).is_some_and(|(group, shard)| group == controller && covers(&shard))
        };
        let stamped = || self.all.iter().filter(is_its).filter_map(|it| Some((it, last_change(&it.metadata)?)));
        if stamped().any(|(it, written)| lease::holder(it).is_some() && self.now.duration_since(written) <= term(it)) {
            return LeaseState::Held;
        }
        let Some((lease, written)) = stamped().max_by_key(|(_, written)| *written) else { return LeaseState::Unknown };
        let (name, ago) = (lease.name(), text::age(written, self.now));
        // A holder may go on writing for a part of its term.
        let (evidence, slack) = match lease::holder(lease) {
            Some(holder) => (format!("Lease {name} was last renewed {ago} ago, by {holder}"), term(lease)),
            None => {
                (format!("Lease {name} has no holder: a manager released it {ago} ago, when it shut down"), RELEASE_LAG)
            }
        };
        match last_work {
            Some(worked) if worked.duration_since(written) > slack => LeaseState::Unknown,
            _ => LeaseState::Ended(evidence),
        }
    }

    /// The shards in which some manager has taken `controller`'s Lease, and not given it up.
    pub fn shards(&self, controller: &str) -> Vec<Shard> {
        let taken = self.all.iter().filter(|it| lease::holder(it).is_some()).filter_map(Shard::of_lease);
        taken.filter(|(group, _)| *group == controller).map(|(_, shard)| shard).collect()
    }
}

fn term(lease: &Lease) -> SignedDuration {
    let stated = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
    SignedDuration::from_secs(stated.map_or(lease::DURATION.as_secs() as i64, i64::from))
}

async fn server_time(target: &Target) -> Option<Timestamp> {
    let request = http::Request::get("/version").body(Vec::new().into()).ok()?;
    let response = target.client.send(request).await.ok()?;
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(response.headers().get("date")?.as_bytes()).ok()
}

/// A role can give `get` on the Leases of an undivided fleet alone, but not `list`.
async fn list(target: &Target, namespace: &str) -> kube::Result<Vec<Lease>> {
    let api = Api::<Lease>::namespaced(target.client.clone(), namespace);
    if let Ok(all) = api.list(&ListParams::default()).await {
        return Ok(all.into_iter().filter(|lease| Shard::of_lease(lease).is_some()).collect());
    }
    let mut leases = Vec::new();
    for part in Provider::all() {
        match api.get_opt(&lease::name(part.name)).await {
            // A role may name only the controllers that are in use.
            Err(kube::Error::Api(status)) if status.is_forbidden() && part != Provider::CORE => {}
            found => leases.extend(found?),
        }
    }
    Ok(leases)
}

/// Who has last written each part of an object, and when. A condition's own time stays when only its message changes.
fn writes(metadata: &ObjectMeta) -> impl Iterator<Item = (&str, Timestamp)> {
    let entries = metadata.managed_fields.iter().flatten();
    entries.filter_map(|entry| Some((entry.manager.as_deref()?, entry.time.as_ref()?.0)))
}

pub fn last_change(metadata: &ObjectMeta) -> Option<Timestamp> {
    let ends = [&metadata.creation_timestamp, &metadata.deletion_timestamp].into_iter().flatten().map(|time| time.0);
    writes(metadata).map(|(_, time)| time).chain(ends).max()
}

/// When `controller` has last written to any of these objects.
pub fn last_work<'a>(controller: &str, objects: impl IntoIterator<Item = &'a ObjectMeta>) -> Option<Timestamp> {
    let field_manager = lease::name(controller);
    objects.into_iter().flat_map(writes).filter(|(manager, _)| *manager == field_manager).map(|(_, time)| time).max()
}
