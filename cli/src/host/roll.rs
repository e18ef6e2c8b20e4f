//! `rudderpost host roll`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kube::api::{Api, ListParams, PostParams};
use rudderpost_api::Conditioned;
use rudderpost_api::condition::STALLED;
use rudderpost_ssh::api::{COMPLETE, MAX_SCRIPT_BYTES, SSHHost, SSHHostRoll, SSHHostRollSpec};
use rudderpost_ssh::host::RunKind;
use serde_json::{Value, json};

use super::follow;
use crate::flags::{
    Namespace, {self},
};
use crate::logs::failures;
use crate::output;
use crate::target::{Connection, Fallback, Target};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    /// The hosts to visit, claimed or not: role=worker, rack!=a, 'rack in (a,b)', role or '!role', joined by commas
    #[arg(short = 'l', long, value_parser = selector)]
    selector: Selector,
    /// A file to run as root on each host, of at most 64 KiB; - reads standard input
    #[arg(long, value_name = "SCRIPT", group = "what")]
    run: Option<PathBuf>,
    /// Reboot each host, after the script
    #[arg(long, group = "what")]
    reboot: bool,
    /// How long the script may run, and how long a host may take to come back [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = step_timeout)]
    step_timeout: Option<i32>,
    /// Return once the roll is stored
    #[arg(long)]
    no_wait: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone)]
struct Selector {
    text: String,
    expressions: Vec<Value>,
}

fn step_timeout(text: &str) -> Result<i32, String> {
    let seconds = flags::duration(text)?.as_secs().try_into().ok().filter(|seconds| (1..=86400).contains(seconds));
    seconds.ok_or_else(|| "give between 1s and 24h".into())
}

fn selector(text: &str) -> Result<Selector, String> {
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
            flags::label(&format!("{}={value}", key.trim())).map_err(|cause| format!("in {term:?}: {cause}"))?;
        }
        Ok(json!({"key": key.trim(), "operator": operator, "values": values}))
    };
    Ok(Selector {
        text: text.to_owned(),
        expressions: terms.map(|term| expression(term.trim())).collect::<Result<_, String>>()?,
    })
}

fn read_script(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).context("--run takes a file; for a command, pipe it to `--run -`")?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_SCRIPT_BYTES, "it is larger than 64 KiB; have it fetch the rest");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).context("it is not UTF-8 text")?;
    // A shell would take the mark for a command, and each carriage return for part of a word.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text)
}

pub async fn run(args: Args) -> Result<()> {
    let read = |path: &Path| read_script(path).with_context(|| format!("cannot use the script {}", path.display()));
    let script = args.run.as_deref().map(read).transpose()?;
    let target = args.connection.connect(Fallback::Home).await?;
    target.announce();
    let namespace = args.namespace.of(&target);
    let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace);
    let hosts =
        hosts.list(&ListParams::default().labels(&args.selector.text)).await.map_err(|error| target.explain(error))?;
    let names: Vec<String> = hosts.iter().map(ResourceExt::name_any).collect();
    ensure!(
        !names.is_empty(),
        "no SSHHost in namespace {namespace} matches {}; see `rudderpost host list`",
        args.selector.text
    );
    let steps = [script.as_ref().map(|_| "runs the script"), args.reboot.then_some("reboots")];
    let steps: Vec<&str> = steps.into_iter().flatten().collect();
    output::note(format_args!(
        "One at a time, each of these is drained and {}: {}",
        steps.join(" and "),
        names.join(", ")
    ));
    if !args.yes && !output::confirm("Begin?")? {
        bail!("nothing was changed");
    }

    let spec = SSHHostRollSpec {
        host_selector: serde_json::from_value(json!({"matchExpressions": args.selector.expressions}))?,
        script,
        reboot: args.reboot.then_some(true),
        timeout_seconds: args.step_timeout,
        progress: None,
    };
    let mut roll = SSHHostRoll { spec, ..Default::default() };
    roll.metadata.generate_name = Some("roll-".into());
    let rolls = Api::<SSHHostRoll>::namespaced(target.client.clone(), namespace);
    let name = rolls.create(&PostParams::default(), &roll).await.map_err(|error| target.explain(error))?.name_any();
    let kubectl = format!("kubectl{} -n {namespace}", args.connection.flags_for(&target).kubectl);
    output::note(format_args!(
        "The manager goes on without this command. `{kubectl} get sshhostroll {name}` shows the roll, and deleting it ends it."
    ));
    if args.no_wait {
        return output::print(format!("SSHHostRoll {name} has begun.\n"));
    }
    let mut done = 0;
    let look = async || {
        let roll: SSHHostRoll = target.get(namespace, &name).await?;
        if let Some(stalled) = roll.condition(STALLED) {
            bail!("{}{}", stalled.message, end_of_log(&target, namespace, &roll).await);
        }
        done = roll.status.as_ref().and_then(|status| status.done).unwrap_or(0);
        Ok((!roll.is_true(COMPLETE)).then(|| follow::blocker(&roll)))
    };
    follow::until_done(Duration::ZERO, look).await?;
    output::print(format!("SSHHostRoll {name} is complete. Hosts done: {done}.\n"))
}

/// On further lines: what the step at which the roll has stopped has printed.
async fn end_of_log(target: &Target, namespace: &str, roll: &SSHHostRoll) -> String {
    let Some(visit) = roll.visit() else { return String::new() };
    let Ok(host) = target.get::<SSHHost>(namespace, &visit.host).await else { return String::new() };
    let excerpt = failures::fetch(target, &host, None, RunKind::Roll).await;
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
