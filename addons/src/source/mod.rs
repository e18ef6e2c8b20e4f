//! Where add-ons come from. All controllers share these, so each commit and chart is fetched once.

mod allowlist;
mod chart;
mod checkout;
mod credentials;
mod git;
mod inputs;
pub mod kustomization;
mod tenant_chart;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_runtime::Waker;
use tokio::time::Instant;

pub use self::allowlist::Allowlist;
pub use self::chart::Chart;
pub use self::checkout::{Checkout, Format, KUSTOMIZATIONS};
pub use self::credentials::Credentials;
use self::git::Redirects;
pub use self::inputs::{Input, Inputs};
use crate::api::{Addon, GitSource, HelmSource, REFRESH};
use crate::fault::Fault;
use crate::jobs::{Freshness, Jobs, KEEP};

const FAILED: &str = "FetchFailed";
const RETRY: Duration = Duration::from_secs(10);

/// A URL, the hash of its credentials, and a ref or version. Who lacks the credentials must not get what they fetched.
type Key = (String, String, String);
/// An Addon's UID, and the value of its refresh annotation.
type Refresh = (Option<String>, String);

#[derive(Default)]
pub struct Sources {
    pub inputs: Inputs,
    refs: Jobs<(Key, Redirects), Arc<Checkout>>,
    commits: Arc<git::Commits>,
    charts: Jobs<(Key, Option<Allowlist>), Arc<Chart>>,
    /// When each was first seen, and when last.
    refreshes: Mutex<HashMap<Refresh, [Instant; 2]>>,
}

impl Sources {
    /// Whatever was read before this is too old for the Addon.
    pub fn refreshed(&self, addon: &Addon) -> Option<Instant> {
        let key = (addon.metadata.uid.clone(), addon.annotation(REFRESH)?.to_owned());
        let (mut all, now) = (self.refreshes.lock(), Instant::now());
        if !all.contains_key(&key) {
            all.retain(|_, [_, last]| last.elapsed() < KEEP);
        }
        let [first, last] = all.entry(key).or_insert([now; 2]);
        *last = now;
        Some(*first)
    }

    /// The commit that the ref named at most `interval` ago. `None` until the first answer. A tenant has an
    /// `allowlist`.
    pub fn git(
        &self,
        source: &GitSource,
        credentials: Credentials,
        allowlist: Option<&Allowlist>,
        interval: Duration,
        not_before: Option<Instant>,
        waker: &Waker,
    ) -> Option<Result<Arc<Checkout>, Fault>> {
        let (url, name) = (source.url.clone(), source.ref_.clone().unwrap_or_else(|| "HEAD".into()));
        let redirects = match allowlist.map(|allowlist| allowlist.check_source(&url)) {
            Some(Err(fault)) => return Some(Err(fault)),
            // git cannot be told where a redirect may lead.
            Some(Ok(_)) => Redirects::Refuse,
            None => Redirects::Follow,
        };
        let key = ((url.clone(), credentials.digest(), name.clone()), redirects);
        // A little less, or a pass that comes just in time would leave it for a second interval.
        let freshness = Freshness { success: interval * 9 / 10, failure: (interval * 9 / 10).min(RETRY), not_before };
        let commits = self.commits.clone();
        self.refs.get(key, freshness, waker, || async move {
            let checkout = git::follow(&url, &name, &credentials, redirects, &commits).await;
            checkout.map_err(|fault| fault.about(format_args!("cannot fetch {url}")).hiding(&credentials.secrets()))
        })
    }

    pub fn chart(
        &self,
        source: &HelmSource,
        credentials: Credentials,
        allowlist: Option<Allowlist>,
        waker: &Waker,
    ) -> Option<Result<Arc<Chart>, Fault>> {
        let (source, name) = (source.clone(), format!("{} {}", source.chart, source.version));
        let key = ((source.repository.clone(), credentials.digest(), name.clone()), allowlist.clone());
        self.charts.get(key, Freshness::retry_after(RETRY), waker, || async move {
            let chart = match &allowlist {
                Some(allowlist) => {
                    tenant_chart::download(&source, &credentials, allowlist).await.and_then(Chart::store)
                }
                None => chart::pull(&source, &credentials).await,
            };
            let subject = format!("cannot fetch chart {name} from {}", source.repository);
            chart.map(Arc::new).map_err(|fault| fault.about(subject).hiding(&credentials.secrets()))
        })
    }
}
