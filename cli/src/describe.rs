//! `rudderpost describe`.

use anyhow::Result;
use console::{Alignment, Term, measure_text_width, pad_str, style};
use jiff::Timestamp;
use rudderpost_api::condition::{
    AVAILABLE, DELETING, EDITS_PENDING, EXTERNALLY_REMEDIATED, MACHINES_READY, OWNER_REMEDIATED, PAUSED, READY,
    REMEDIATION_ALLOWED, STALLED, UNSUPPORTED, WAITING,
};
use rudderpost_api::controlplane::{
    CERTIFICATES_EXPIRING, CertificateStatus, ETCD_CLUSTER_HEALTHY, EtcdMember, EtcdMemberState, EtcdStatus,
    SURVIVES_DOMAIN_FAILURE,
};
use rudderpost_api::{Condition, ConditionStatus, Conditioned, MetaExt};
use rudderpost_ops_inspect::stretch;
use rudderpost_ops_inspect::tree::{Branch, Role, certificates};
use rudderpost_ops_management::{names, text};
use serde_json::{Value, json};

use crate::flags::Scope;
use crate::output;
use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a cluster's objects as a tree, with their conditions
    Cluster(Args),
    /// Show a StretchSet's members and voters by cluster, and the round trips between its clusters
    #[command(name = "stretchset")]
    StretchSet(crate::stretch::Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the Cluster
    #[arg(value_parser = names::object_name)]
    name: String,
    /// Show every condition of these kinds: `all`, or a list of KIND or KIND/NAME
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    show_conditions: Vec<String>,
    /// Show the MachineSets too
    #[arg(long)]
    show_machinesets: bool,
    /// Show each Machine's bootstrap and infrastructure objects even when they are ready
    #[arg(long)]
    echo: bool,
    /// Print the whole tree in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Cluster(args) => describe_cluster(args).await,
        Command::StretchSet(args) => crate::stretch::describe(args).await,
    }
}

async fn describe_cluster(args: Args) -> Result<()> {
    let target = args.scope.invocation().connect_to_read().await?;
    let tree = rudderpost_ops_inspect::tree::read(&target, &args.name).await?;
    output::print(match args.output {
        Some(format) => format.render(&structure(&tree))?,
        None => {
            let (conditions, paused) = (&args.show_conditions[..], tree.is_paused_cluster());
            let view = View { conditions, sets: args.show_machinesets, echo: args.echo, paused };
            let width = Term::stdout().size_checked().map(|(_, width)| width.into());
            // From the spec, so that it shows even when no manager has run since.
            let pause = tree.pause(&target.flags).filter(|_| paused);
            let banner = pause.map(|advice| format!("{} {advice}\n\n", tree.reference));
            let etcd =
                tree.child(Role::ControlPlane).and_then(|it| it.field("/status/etcd")).map(|it| etcd_summary(&it));
            let dated = tree.child(Role::ControlPlane).and_then(Branch::found).map(certificates).unwrap_or_default();
            let now = Timestamp::now();
            let sets = stretch::read_in(&target.client, &target.namespace, &args.name).await?;
            let sets: String = sets
                .iter()
                .map(|set| format!("\n{}", crate::stretch::headline(&stretch::Summary::of(set, now))))
                .collect();
            let summaries = etcd.unwrap_or_default() + &certificate_summary(&dated, now) + &sets;
            banner.unwrap_or_default() + &view.render(&tree, now, width) + &summaries
        }
    })
}

fn etcd_summary(etcd: &EtcdStatus) -> String {
    let healthy = etcd.members.iter().filter(|it| it.state == EtcdMemberState::Healthy).count();
    let headline = match etcd.failures_tolerated {
        None => "has no quorum".to_owned(),
        Some(0) => format!("has {}, so it tolerates no failure", text::count(healthy, "healthy member")),
        Some(count) => format!("tolerates {}", text::count(count.try_into().unwrap_or(0), "member failure")),
    };
    let row = |member: &EtcdMember| {
        let role = (member.name.is_some() && member.name == etcd.leader).then(|| "leader".to_owned());
        let notes: Vec<String> = role.into_iter().chain(member.alarms.iter().map(|it| format!("alarm {it}"))).collect();
        let [name, machine] = [&member.name, &member.machine].map(|it| it.clone().unwrap_or_else(|| "-".into()));
        vec![name, member.id.clone(), machine, format!("{:?}", member.state), notes.join(", ")]
    };
    let header = ["MEMBER", "ID", "MACHINE", "STATE", ""].map(str::to_owned).to_vec();
    let rows: Vec<_> = [header].into_iter().chain(etcd.members.iter().map(row)).collect();
    format!("\netcd {headline}.\n{}", output::table(&rows))
}

fn certificate_summary(certificates: &[CertificateStatus], now: Timestamp) -> String {
    let Some(earliest) = certificates.first().and_then(|it| it.expiry_date.as_ref()) else { return String::new() };
    let row = |it: &CertificateStatus| {
        let expiry = it.expiry_date.as_ref().map(|time| output::date(time.0)).unwrap_or_default();
        let renewal = it.renewal_date.as_ref().map_or("manually".to_owned(), |time| output::date(time.0));
        vec![it.name.to_string(), it.source.clone(), expiry, renewal]
    };
    let header = ["CERTIFICATE", "SOURCE", "EXPIRES", "RENEWAL"].map(str::to_owned).to_vec();
    let rows: Vec<_> = [header].into_iter().chain(certificates.iter().map(row)).collect();
    let (date, days) = (output::date(earliest.0), earliest.0.duration_since(now).as_hours() / 24);
    let headline = match earliest.0 > now {
        true => format!("The first certificate expires on {date}, in {days} days"),
        false => format!("A certificate expired on {date}"),
    };
    format!("\n{headline}.\n{}", output::table(&rows))
}

fn structure(branch: &Branch) -> Value {
    let mut value = json!({
        "role": branch.role,
        "apiGroup": branch.reference.api_group,
        "kind": branch.reference.kind,
        "name": branch.reference.name,
        "deleting": branch.is_deleting(),
        "conditions": branch.conditions(),
        "children": branch.children.iter().map(structure).collect::<Vec<_>>(),
    });
    if let Err(absence) = &branch.object {
        value["missing"] = absence.to_string().into();
    }
    if let Some((ready, desired)) = replicas(branch) {
        value["replicas"] = json!({"ready": ready, "desired": desired});
    }
    if branch.is_paused_cluster() {
        value["paused"] = json!({"reason": branch.pause_reason()});
    }
    for (key, pointer) in
        [("etcd", "/status/etcd"), ("certificates", "/status/certificates"), ("node", "/status/nodeRef/name")]
    {
        if let Some(found) = branch.field::<Value>(pointer) {
            value[key] = found;
        }
    }
    value
}

fn replicas(branch: &Branch) -> Option<(i32, i32)> {
    if branch.role == Role::MachineHealthCheck {
        return branch.field("/status/currentHealthy").zip(branch.field("/status/expectedMachines"));
    }
    let found = branch.found().filter(|_| {
        matches!(branch.role, Role::ControlPlane | Role::MachineDeployment | Role::MachinePool | Role::MachineSet)
    })?;
    Some((found.ready_replicas().unwrap_or(0), found.desired_replicas()?))
}

#[derive(Default)]
struct View<'a> {
    conditions: &'a [String],
    sets: bool,
    echo: bool,
    /// Whether the whole cluster is paused.
    paused: bool,
}

/// One condition's line: the columns before the message, the rails that continue below it, and the message.
struct Line {
    cells: Vec<String>,
    rails: String,
    message: String,
}

/// Narrower than this, a column of messages is harder to read than messages below their lines.
const MIN_MESSAGE_WIDTH: usize = 60;

impl View<'_> {
    /// With a `width`, no line is longer, so that the terminal does not break the tree.
    fn render(&self, tree: &Branch, now: Timestamp, width: Option<usize>) -> String {
        let cells = ["NAME", "READY", "CONDITION", "REASON", "SINCE"].map(str::to_owned).to_vec();
        let mut lines = vec![Line { cells, rails: String::new(), message: "MESSAGE".into() }];
        self.lines(tree, "", "", now, &mut lines);
        let columns = output::table(&lines.iter().map(|line| line.cells.clone()).collect::<Vec<_>>());
        let column = columns.lines().map(measure_text_width).max().unwrap_or(0) + 2;
        let beside = width.is_none_or(|width| width >= column + MIN_MESSAGE_WIDTH);
        let mut text = String::new();
        for (index, (line, cells)) in lines.iter().zip(columns.lines()).enumerate() {
            let indent = if beside { column } else { measure_text_width(&line.rails) + 2 };
            let room = width.map_or(usize::MAX, |width| width.saturating_sub(indent));
            let mut parts =
                line.message.lines().flat_map(|part| output::wrap(part, room)).filter(|_| beside || index > 0);
            let mut add = |left: &str, right: &str| {
                text += format!("{}{right}", pad_str(left, indent, Alignment::Left, None)).trim_end();
                text.push('\n');
            };
            add(cells, &if beside { parts.next().unwrap_or_default() } else { String::new() });
            parts.for_each(|part| add(&line.rails, &part));
        }
        text
    }

    fn lines(&self, branch: &Branch, lead: &str, indent: &str, now: Timestamp, lines: &mut Vec<Line>) {
        let children = self.visible(branch);
        let rails = format!("{indent}{}", if children.is_empty() { " " } else { "│" });
        let describe = |condition: &Condition| {
            let since = text::age(condition.last_transition_time.0, now);
            let message = output::printable(&condition.message);
            // A log's tail is shown once, at the object that it comes from.
            let message = if quotes_a_child(&message, &children) { "See below".to_owned() } else { message };
            ([status(condition), condition.reason.clone(), since], message)
        };
        let mut shown: Vec<_> = self.shown(branch).into_iter().map(describe).collect();
        if shown.is_empty() {
            let message = branch.object.as_ref().map_or_else(ToString::to_string, |_| "no conditions reported".into());
            shown.push((Default::default(), message));
        }
        let mut name = format!("{lead}{}/{}", branch.reference.kind, branch.reference.name);
        let mut ready = replicas(branch).map(|(ready, desired)| format!("{ready}/{desired}")).unwrap_or_default();
        for (cells, message) in shown {
            let first = [std::mem::replace(&mut name, rails.clone()), std::mem::take(&mut ready)];
            lines.push(Line { cells: first.into_iter().chain(cells).collect(), rails: rails.clone(), message });
        }
        for (index, child) in children.iter().enumerate() {
            let (fork, rail) = if index + 1 == children.len() { ("└─", "  ") } else { ("├─", "│ ") };
            self.lines(child, &format!("{indent}{fork}"), &format!("{indent}{rail}"), now, lines);
        }
    }

    fn visible<'a>(&self, branch: &'a Branch) -> Vec<&'a Branch> {
        let hidden = |child: &Branch| {
            !self.is_asked_for(child)
                && !child.conditions().iter().any(|condition| self.stands_out(child, condition))
                && match child.role {
                    Role::MachineSet => !self.sets && branch.role == Role::MachineDeployment,
                    Role::BootstrapConfig | Role::MachineInfrastructure => !self.echo && child.is_true(READY),
                    _ => false,
                }
        };
        branch.children.iter().flat_map(|child| if hidden(child) { self.visible(child) } else { vec![child] }).collect()
    }

    /// A cluster's pause is told once, and what an object waited for before it is no longer news.
    fn stands_out(&self, branch: &Branch, condition: &Condition) -> bool {
        let is_own_pause = branch.role == Role::Cluster || branch.dynamic().is_some_and(MetaExt::has_paused_annotation);
        match condition.type_.as_str() {
            PAUSED if self.paused && !is_own_pause => false,
            EDITS_PENDING => condition.is_true() && branch.sums_up_edits(),
            WAITING if branch.is_true(PAUSED) => false,
            OWNER_REMEDIATED | EXTERNALLY_REMEDIATED | ETCD_CLUSTER_HEALTHY | SURVIVES_DOMAIN_FAILURE => {
                condition.is_false()
            }
            _ => is_notable(condition),
        }
    }

    fn is_asked_for(&self, branch: &Branch) -> bool {
        let full = format!("{}/{}", branch.reference.kind, branch.reference.name);
        let names = ["all", &branch.reference.kind, &full];
        self.conditions.iter().any(|asked| names.iter().any(|name| name.eq_ignore_ascii_case(asked)))
    }

    /// The summary, then whatever else needs attention or was asked for.
    fn shown<'a>(&self, branch: &'a Branch) -> Vec<&'a Condition> {
        let order = if branch.role == Role::Machine { [READY, AVAILABLE] } else { [AVAILABLE, READY] };
        let summary =
            order.into_iter().chain([MACHINES_READY, REMEDIATION_ALLOWED]).find_map(|type_| branch.condition(type_));
        // A Machine waits and stalls with the words of its provider's object, which has a line of its own.
        let shown_elsewhere: Vec<_> =
            summary.into_iter().chain(branch.children.iter().filter_map(|child| child.condition(READY))).collect();
        let repeats = |it: &Condition| {
            [WAITING, STALLED].contains(&it.type_.as_str())
                && shown_elsewhere.iter().any(|other| !other.message.is_empty() && it.message.ends_with(&other.message))
        };
        let others = branch.conditions().iter().filter(|condition| Some(*condition) != summary);
        summary
            .into_iter()
            .chain(others.filter(|it| self.is_asked_for(branch) || (self.stands_out(branch, it) && !repeats(it))))
            .collect()
    }
}

/// Whether `message` quotes, word for word, the first line of a child's longer message.
fn quotes_a_child(message: &str, children: &[&Branch]) -> bool {
    let mut theirs = children.iter().filter_map(|child| child.condition(READY)).map(|ready| &ready.message);
    theirs.any(|theirs| theirs.split_once('\n').is_some_and(|(headline, _)| message.contains(headline)))
}

fn is_notable(condition: &Condition) -> bool {
    let notable = [STALLED, WAITING, PAUSED, DELETING, UNSUPPORTED, EDITS_PENDING, CERTIFICATES_EXPIRING];
    condition.is_true() && notable.contains(&condition.type_.as_str())
}

fn status(condition: &Condition) -> String {
    let text = style(format!("{}={:?}", output::one_line(&condition.type_), condition.status));
    output::own_escapes(match (condition.type_.as_str(), condition.status) {
        (STALLED, ConditionStatus::True) => text.red(),
        (AVAILABLE | READY, ConditionStatus::True) => text.green(),
        (AVAILABLE | READY, _) => text.yellow(),
        _ if is_notable(condition) => text.yellow(),
        _ => text,
    })
}

#[cfg(test)]
mod tests {
    use rudderpost_ops_inspect::tree::fixtures::*;

    use super::*;

    fn words(text: &str) -> Vec<String> {
        let plain = console::strip_ansi_codes(text);
        plain.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn shows_what_waits_and_folds_away_what_is_ready() {
        let waiting = machine("w", None).with(infrastructure("w", "False", "NoHostAvailable", "no host\nadd one"));
        let tree = cluster(vec![deployment(2, vec![ready_machine("r"), waiting])]);
        let now = "2030-01-01T00:02:00Z".parse().unwrap();
        assert_eq!(
            words(&View::default().render(&tree, now, None))[1..],
            [
                "Cluster/demo no conditions reported",
                "└─MachineDeployment/md 0/2 no conditions reported",
                "├─Machine/r Ready=True Ready 2m",
                "└─Machine/w no conditions reported",
                "└─SSHMachine/w Ready=False NoHostAvailable 2m no host",
                "add one",
            ]
        );
        let all =
            View { conditions: &["machine/R".into()], sets: true, echo: true, paused: false }.render(&tree, now, None);
        for expected in ["MachineSet/md-1", "SSHMachine/r", "NodeReady=True"] {
            assert!(all.contains(expected), "{expected} in {all}");
        }
    }

    #[test]
    fn a_failure_is_told_once() {
        let message = "Step x failed:\ndisk full";
        let failed = [condition("Ready", "False", "Failed", message), condition("Stalled", "True", "Failed", message)];
        let provider = infrastructure("a", "False", "", "").reporting(&failed);
        let tree = cluster(vec![machine("a", None).reporting(&failed).with(provider)]);
        let text = View::default().render(&tree, Timestamp::UNIX_EPOCH, None);
        assert_eq!(text.matches("disk full").count(), 1, "{text}");
    }

    #[test]
    fn on_a_narrow_terminal_messages_wrap_below_their_lines() {
        let message = "word ".repeat(40);
        let tree =
            cluster(vec![machine("a", None).with(infrastructure("a", "False", "Slow", &message)), ready_machine("b")]);
        for (width, below) in [(80, true), (130, false)] {
            let text = View::default().render(&tree, Timestamp::UNIX_EPOCH, Some(width));
            assert!(text.lines().all(|line| measure_text_width(line) <= width), "{text}");
            assert_eq!(text.contains("\n│      word word"), below, "{text}");
            assert_eq!(text.matches("word").count(), 40);
        }
    }
}
