//! A chart's hooks, one at a time. Each carries the name of its turn, so no crash runs one twice.

use super::actual::{ActualState, DesiredObject, JOB_LIFETIME};
use super::step::Step;
use super::verdict::Verdict;
use crate::api::ADDON_NAME;
use crate::manifest::{self, Object};
use crate::remote::health::{self, Health};
use crate::render::HOOK;

const TURN: &str = "rudderpost.cluster.x-k8s.io/hook-turn";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

pub fn is_deleted_after_success(hook: &Object) -> bool {
    let by_policy =
        hook.annotation(DELETE_POLICY).is_some_and(|it| it.split(',').any(|it| it.trim() == "hook-succeeded"));
    (by_policy || hook.0["spec"].get(JOB_LIFETIME).is_some()) && !hook.id().holds_data() && !hook.asks_to_be_kept()
}

/// Whether this Addon has made it, as a hook.
pub fn is_own(live: &Object, addon: &str) -> bool {
    live.annotation(TURN).and_then(|turn| turn.split_once(' ')).is_some_and(|(maker, _)| maker == addon)
}

pub fn next(addon: &str, actual: &ActualState, hook: &DesiredObject) -> (Option<Step>, Verdict) {
    let (id, run) = (&hook.address.id, &actual.run);
    let turn = format!("{addon} {}-{}-{}", run.digest, run.number, run.hooks_done);
    let running = |cause: &str| Verdict::progressing("RunningHook", format!("the hook {id} {cause}"));
    let unfinished = running("has not finished");
    let runs = matches!((id.group.as_str(), id.kind.as_str()), ("batch", "Job") | ("", "Pod"));
    match &hook.live {
        Some(live) if live.is_deleting() => (None, running("is waiting for its previous run to be deleted")),
        Some(live) if live.annotation(TURN) == Some(&turn) => match health::of(id, live) {
            Health::Failed(cause) if runs => {
                let message =
                    format!("the hook {id} {cause}. The hook is kept for its logs; delete it to run it again");
                (None, Verdict::failed("HookFailed", message))
            }
            health
                if runs
                    && (health != Health::Healthy || id.kind == "Pod" && live.text("/status/phase") != "Succeeded") =>
            {
                let trouble = actual.pod_problem.as_ref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
                (None, running(&format!("has not finished{trouble}")))
            }
            _ => (Some(Step::FinishHook), unfinished),
        },
        Some(live) if !is_own(live, addon) && !id.holds_data() && live.annotation(HOOK).is_none() => {
            let message = format!(
                "the hook {id} would replace an object that is not a hook; delete that object, or rename the hook"
            );
            (None, Verdict::failed("Conflict", message))
        }
        // A Helm release has left it, and it may hold a password that is in use.
        Some(live) if !is_own(live, addon) && !runs && (id.kind == "Secret" || !run.is_upgrade) => {
            (Some(Step::FinishHook), unfinished)
        }
        Some(live) if runs || !id.holds_data() && !live.asks_to_be_kept() => {
            (Some(Step::Delete(vec![(hook.address.clone(), live.clone())])), unfinished)
        }
        _ => {
            let mut object = hook.wanted.clone();
            object.annotate(TURN, &turn);
            // Without it, no Addon takes the hook for an object of its own to prune.
            manifest::remove(&mut object.0["metadata"]["annotations"], ADDON_NAME);
            (Some(Step::StartHook(hook.address.clone(), object)), unfinished)
        }
    }
}
