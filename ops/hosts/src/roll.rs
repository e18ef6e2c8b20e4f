//! Patches and reboots hosts, one at a time.

use rudderpost_ops_management::input;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kube::api::PostParams;
use rudderpost_api::Conditioned;
use rudderpost_api::condition::STALLED;
use rudderpost_ops_management::{Invocation, Target, names};
use rudderpost_ssh::api::{COMPLETE, MAX_SCRIPT_BYTES, SSHHost, SSHHostRoll, SSHHostRollSpec};
use rudderpost_ssh::host::RunKind;
use serde_json::{Value, json};

use super::follow;

pub struct Request {
    pub selector: Selector,
    /// The file to run on each host, or `-` for standard input.
    pub run: Option<PathBuf>,
    pub reboot: bool,
    /// In seconds.
    pub step_timeout: Option<i32>,
    pub no_wait: bool,
}

#[derive(Clone)]
pub struct Selector {
    text: String,
    expressions: Vec<Value>,
}

pub fn selector(text: &str) -> Result<Selector, String> {
    let mut is_inside = false;
    let terms = text.split(|c| {
        is_inside = c == '(' || (is_inside && c != ')');
        c == ',' && !is_inside
    });
    let expression = |term: &str| {
        let set = |word| {
            term.strip_suffix(')')?
                .split_once('(')
                .and_then(|(head, list)| Some((head.trim_end().strip_suffix(word)?, list)))
        };
        let forms = [
            ("NotIn", set(" notin")),
            ("In", set(" in")),
            ("NotIn", term.split_once("!=")),
            ("In", term.split_once("==")),
            ("In", term.split_once('=')),
        ];
        let (operator, key, values) = match forms.into_iter().find_map(|(operator, parts)| Some((operator, parts?))) {
            Some((operator, (key, list))) => (operator, key, list.split(',').map(str::trim).collect()),
            None => {
                term.strip_prefix('!').map_or(("Exists", term, Vec::new()), |key| ("DoesNotExist", key, Vec::new()))
            }
        };
        for value in values.iter().chain([&""]) {
            names::label(&format!("{}={value}", key.trim())).map_err(|cause| format!("in {term:?}: {cause}"))?;
        }
        Ok(json!({"key": key.trim(), "operator": operator, "values": values}))
    };
    Ok(Selector {
        text: text.to_owned(),
        expressions: terms.map(|term| expression(term.trim())).collect::<Result<_, String>>()?,
    })
}

fn read_script(path: &Path) -> Result<String> {
    let bytes = input::read_bytes(path, MAX_SCRIPT_BYTES as u64);
    let bytes = bytes.context("--run takes a file; for a command, pipe it to `--run -`")?;
    ensure!(bytes.len() <= MAX_SCRIPT_BYTES, "it is larger than 64 KiB; have the script download the rest");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).context("it is not UTF-8 text")?;
    // A shell would take the mark for a command, and each carriage return for part of a word.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text)
}

/// Returns the name of the SSHHostRoll and, if it was waited for, how many hosts it has done.
pub async fn roll(invocation: &Invocation, args: Request) -> Result<(String, Option<i32>)> {
    let read = |path: &Path| read_script(path).with_context(|| format!("cannot use the script {}", path.display()));
    let script = args.run.as_deref().map(read).transpose()?;
    let target = invocation.connect_to_write().await?;
    let namespace = &target.namespace;
    let hosts: Vec<SSHHost> = target.list(namespace, Some(&args.selector.text)).await?;
    let names: Vec<String> = hosts.iter().map(ResourceExt::name_any).collect();
    ensure!(
        !names.is_empty(),
        "no SSHHost in namespace {namespace} matches {}; see `rudderpost host list`",
        args.selector.text
    );
    let steps = [script.as_ref().map(|_| "runs the script"), args.reboot.then_some("reboots")];
    let steps: Vec<&str> = steps.into_iter().flatten().collect();
    target.ui.note(format_args!(
        "One at a time, each of these hosts is drained and {}: {}",
        steps.join(" and "),
        names.join(", ")
    ));
    target.ui.require_consent("Begin?", "nothing was changed")?;

    let spec = SSHHostRollSpec {
        host_selector: serde_json::from_value(json!({"matchExpressions": args.selector.expressions}))?,
        script,
        reboot: args.reboot.then_some(true),
        timeout_seconds: args.step_timeout,
        progress: None,
    };
    let mut roll = SSHHostRoll { spec, ..Default::default() };
    roll.metadata.generate_name = Some("roll-".into());
    let rolls = target.api::<SSHHostRoll>(namespace);
    let name = rolls.create(&PostParams::default(), &roll).await.map_err(|error| target.explain(error))?.name_any();
    let kubectl = format!("kubectl{} -n {namespace}", target.flags.kubectl);
    target.ui.note(format_args!(
        "The manager goes on without this command. `{kubectl} get sshhostroll {name}` shows the roll, and deleting the SSHHostRoll stops it."
    ));
    if args.no_wait {
        return Ok((name, None));
    }
    let mut done = 0;
    let look = async || {
        let roll: SSHHostRoll = target.get(namespace, &name).await?;
        if let Some(stalled) = roll.condition(STALLED) {
            bail!("{}{}", stalled.message, end_of_log(&target, &roll).await);
        }
        done = roll.status.as_ref().and_then(|status| status.done).unwrap_or(0);
        Ok((!roll.is_true(COMPLETE)).then(|| follow::blocker(&roll)))
    };
    follow::until_done(&target.ui, Duration::ZERO, look).await?;
    Ok((name, Some(done)))
}

/// On further lines: what the step at which the roll has stopped has printed.
async fn end_of_log(target: &Target, roll: &SSHHostRoll) -> String {
    let Some(visit) = roll.visit() else { return String::new() };
    let Ok(host) = target.get::<SSHHost>(&target.namespace, &visit.host).await else { return String::new() };
    let excerpt = rudderpost_ssh::descriptor::log_excerpt(&target.client, &host, None, RunKind::Roll).await;
    excerpt.map(|excerpt| format!("\n{excerpt}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_means_what_it_does_to_kubectl() {
        let parsed = selector("a=1, b!=2,c in (x, y),d notin(z),e,!f.example/g,h==").unwrap().expressions;
        let brief = |it: &Value| format!("{} {} {}", it["key"], it["operator"], it["values"]).replace('"', "");
        assert_eq!(
            parsed.iter().map(brief).collect::<Vec<_>>(),
            [
                "a In [1]",
                "b NotIn [2]",
                "c In [x,y]",
                "d NotIn [z]",
                "e Exists []",
                "f.example/g DoesNotExist []",
                "h In []"
            ]
        );
        for text in ["", "a,", "a b", "a in (b", "a>1", "a=b=c"] {
            assert!(selector(text).is_err(), "{text}");
        }
    }
}
