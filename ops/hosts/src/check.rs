//! Whether hosts are fit to be Nodes, on request and when they are added.

use std::net::IpAddr;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_ops_management::{Target, Ui, text};
use rudderpost_ssh::api::{Check, Facts, Finding, SSHHost, Severity};
use rudderpost_ssh::host::Inspection;
use rudderpost_ssh::preflight::{Demand, Peer};
use rudderpost_ssh::{preflight, stored};
use serde::Serialize;

use super::{CONTROL_PLANE, HOSTS_AT_ONCE, ROLE};

const API_SERVER_PORT: u16 = 6443;

pub struct Query {
    /// With neither names nor a selector, all hosts in the namespace are checked.
    pub names: Vec<String>,
    pub selector: Option<String>,
    /// An address at which nothing may answer.
    pub virtual_ip: Option<IpAddr>,
    /// With one, findings about other versions are left out, and those about this one count as errors.
    pub kubernetes_version: Option<KubernetesVersion>,
}

/// What the check of one host has found.
#[derive(Serialize)]
pub struct Report {
    name: String,
    pub passed: bool,
    /// Why the host could not be checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    facts: Option<Facts>,
    findings: Vec<Finding>,
    #[serde(skip)]
    demand: Demand,
}

pub async fn check(target: &Target, args: &Query) -> Result<Vec<Report>> {
    let (all, chosen) = choose(args, target).await?;
    let surveys = stream::iter(&chosen).map(|host| visit(target, host, args.virtual_ip));
    let surveys: Vec<_> = surveys.buffered(HOSTS_AT_ONCE).collect().await;

    let answered = chosen.iter().zip(&surveys).filter_map(|(host, survey)| Some((host, survey.as_ref().ok()?)));
    let peers = peers(&answered.collect::<Vec<_>>(), &all);
    let reports = chosen
        .iter()
        .zip(&surveys)
        .map(|(host, survey)| Report::new(host, survey.as_ref(), &peers, args.kubernetes_version.clone()));
    Ok(reports.collect())
}

/// The namespace's hosts, and those of them to check.
async fn choose(args: &Query, target: &Target) -> Result<(Vec<SSHHost>, Vec<SSHHost>)> {
    let namespace = &target.namespace;
    let all: Vec<SSHHost> = target.list(namespace, None).await?;
    if let Some(unknown) = args.names.iter().find(|name| !all.iter().any(|host| host.name() == *name)) {
        return Err(target.not_found::<SSHHost>(namespace, unknown).await);
    }
    let is_named = |host: &&SSHHost| args.names.is_empty() || args.names.iter().any(|name| name == host.name());
    let chosen = match &args.selector {
        Some(selector) => target.list(namespace, Some(selector)).await?,
        None => all.iter().filter(is_named).cloned().collect(),
    };
    if chosen.is_empty() {
        let labelled = args.selector.as_ref().map(|selector| format!(" with {selector}")).unwrap_or_default();
        bail!("namespace {namespace} has no SSHHost{labelled}; `rudderpost host add` adds some");
    }
    Ok((all, chosen))
}

async fn visit(target: &Target, host: &SSHHost, virtual_ip: Option<IpAddr>) -> Result<Survey> {
    let mut connection = stored::connect(&target.client, host).await?;
    let mut survey = Survey { inspection: connection.survey(host.claim_id()).await?, virtual_ip: None };
    if let Some(address) = virtual_ip {
        survey.virtual_ip = preflight::virtual_ip(address, &connection.probe_address(address, API_SERVER_PORT).await?);
    }
    Ok(survey)
}

/// What a host says about itself.
pub struct Survey {
    pub inspection: Inspection,
    pub virtual_ip: Option<Finding>,
}

/// Tells the user the findings about hosts that are being added to the `existing` ones.
pub fn report_enrolled(hosts: &[(&SSHHost, &Survey)], existing: &[SSHHost], ui: &Ui) {
    let peers = peers(hosts, existing);
    // A claimed host was surveyed without its claim, and so reports its own marker as foreign.
    let idle = hosts.iter().filter(|(host, _)| host.spec.claim.is_none());
    let reports: Vec<_> = idle.map(|(host, survey)| Report::new(host, Ok(survey), &peers, None)).collect();
    for report in reports.iter().filter(|report| !report.findings.is_empty()) {
        ui.note_lines(report.text().trim_end());
    }
    if reports.iter().any(|report| !report.passed) {
        let can_be_waived = |report: &Report| {
            let mut errors = report.findings.iter().filter(|finding| report.demand.is_blocked_by(finding));
            !report.passed && errors.all(|finding| finding.check != Check::ForeignKubernetes)
        };
        let or = if reports.iter().any(can_be_waived) { " or their checks are in its spec.waivedChecks" } else { "" };
        ui.note(format_args!(
            "A host with errors is not claimed until the errors are fixed{or}. Run `rudderpost host check` to check again."
        ));
    }
}

/// What a host has just said counts for more than its status.
fn peers<'a>(surveyed: &[(&'a SSHHost, &'a Survey)], stored: &'a [SSHHost]) -> Vec<Peer<'a>> {
    let others = stored.iter().filter(|other| !surveyed.iter().any(|(host, _)| host.name() == other.name()));
    let fresh = surveyed.iter().map(|(host, survey)| Peer { host, facts: &survey.inspection.facts });
    fresh.chain(others.filter_map(Peer::of)).collect()
}

impl Report {
    fn new(
        host: &SSHHost,
        survey: Result<&Survey, &anyhow::Error>,
        peers: &[Peer],
        version: Option<KubernetesVersion>,
    ) -> Self {
        let demand = Demand { control_plane: host.label(ROLE) == Some(CONTROL_PLANE), version, ..Default::default() };
        let mut findings = survey.map_or(Vec::new(), |survey| {
            let found = preflight::findings(host, &survey.inspection, peers).into_iter();
            preflight::apply_waivers(host, found.chain(survey.virtual_ip.clone()).collect())
        });
        findings.retain(|it| demand.version.is_none() || it.kubernetes.is_none() || demand.is_concerned_by(it));
        Self {
            name: host.name().into(),
            passed: survey.is_ok() && !findings.iter().any(|finding| demand.is_blocked_by(finding)),
            error: survey.err().map(text::explain),
            facts: survey.ok().map(|survey| survey.inspection.facts.clone()),
            findings,
            demand,
        }
    }

    pub fn text(&self) -> String {
        let verdict = if self.passed { "passes" } else { "fails" };
        let about = self.facts.as_ref().map(|facts| format!(" ({})", summary(facts))).unwrap_or_default();
        let mut text = format!("SSHHost {} {verdict}{about}\n", self.name);
        if let Some(error) = &self.error {
            text += &format!("  error    {error}\n");
        }
        for finding @ Finding { check, severity, message, fix, .. } in &self.findings {
            let severity = match severity {
                _ if self.demand.is_blocked_by(finding) => "error",
                Severity::Change => "change",
                Severity::Waived => "waived",
                _ => "warning",
            };
            text += &format!("  {severity:9}{check:?}: {message}\n  {:9}{fix}\n", "");
        }
        text
    }
}

fn summary(facts: &Facts) -> String {
    let sizes = [
        facts.cpus.map(|cpus| format!("{cpus} CPU{}", if cpus == 1 { "" } else { "s" })),
        facts.memory_mib.map(|mib| format!("{mib} MiB of memory")),
        facts.disk_gib.map(|gib| format!("{gib} GiB of disk")),
    ];
    let parts = [facts.os.clone(), facts.architecture.clone()].into_iter().chain(sizes.into_iter().flatten());
    parts.collect::<Vec<_>>().join(", ")
}
