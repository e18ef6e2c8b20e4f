//! A chart's hooks, one at a time. Each carries the name of its turn, so no crash runs one twice.

use super::apply::Step;
use super::report::Verdict;
use super::site::{Item, JOB_LIFETIME, Site};
use crate::api::{ADDON_NAME, State};
use crate::manifest::{
    Object, {self},
};
use crate::remote::health::{
    Health, {self},
};
use crate::render::HOOK;

const TURN: &str = "rudderpost.cluster.x-k8s.io/hook-turn";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

pub fn goes_after_success(hook: &Object) -> bool {
    let by_policy =
        hook.annotation(DELETE_POLICY).is_some_and(|it| it.split(',').any(|it| it.trim() == "hook-succeeded"));
    (by_policy || hook.0["spec"].get(JOB_LIFETIME).is_some()) && !hook.id().is_precious() && !hook.asks_to_be_kept()
}

/// Whether this Addon has made it, as a hook.
pub fn is_own(live: &Object, addon: &str) -> bool {
    live.annotation(TURN).and_then(|turn| turn.split_once(' ')).is_some_and(|(maker, _)| maker == addon)
}

pub fn next(addon: &str, site: &Site, hook: &Item) -> (Option<Step>, Verdict) {
    let (id, run) = (&hook.address.id, &site.run);
    let turn = format!("{addon} {}-{}-{}", run.digest, run.number, run.hooks_done);
    let running = |cause: &str| Verdict::progressing("RunningHook", format!("the hook {id} {cause}"));
    let runs = matches!((id.group.as_str(), id.kind.as_str()), ("batch", "Job") | ("", "Pod"));
    match &hook.live {
        Some(live) if live.is_deleting() => (None, running("waits for its last run to go")),
        Some(live) if live.annotation(TURN) == Some(&turn) => match health::of(id, live) {
            Health::Failed(cause) if runs => {
                let message = format!("the hook {id} {cause}. It is kept for its log; delete it to run it again");
                (None, Verdict::new(State::Failed, "HookFailed", message))
            }
            health
                if runs
                    && (health != Health::Healthy || id.kind == "Pod" && live.text("/status/phase") != "Succeeded") =>
            {
                let trouble = site.pod_trouble.as_ref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
                (None, running(&format!("has not finished{trouble}")))
            }
            _ => (Some(Step::FinishHook), running("has not finished")),
        },
        Some(live) if !is_own(live, addon) && !id.is_precious() && live.annotation(HOOK).is_none() => {
            let message =
                format!("the hook {id} would replace an object that is no hook; delete that, or rename the hook");
            (None, Verdict::new(State::Failed, "Conflict", message))
        }
        // A Helm release has left it, and it may hold a password that is in use.
        Some(live) if !is_own(live, addon) && !runs && (id.kind == "Secret" || !run.is_upgrade) => {
            (Some(Step::FinishHook), running("has not finished"))
        }
        Some(live) if runs || !id.is_precious() && !live.asks_to_be_kept() => {
            (Some(Step::Delete(vec![(hook.address.clone(), live.clone())])), running("has not finished"))
        }
        _ => {
            let mut object = hook.wanted.clone();
            object.annotate(TURN, &turn);
            // Without it, no Addon takes the hook for an object of its own to prune.
            manifest::remove(&mut object.0["metadata"]["annotations"], ADDON_NAME);
            (Some(Step::StartHook(hook.address.clone(), object)), running("has not finished"))
        }
    }
}
