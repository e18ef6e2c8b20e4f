//! The control plane's spec. The hosts' own kubeadm writes the manifests that a spec would give, out of the kubelet's
//! sight, and whatever the real ones have beyond those is added to the spec:
//!
//! ```text
//! the stored configuration -> flags and volumes that all hosts share -> patches for the rest -> what is still lost
//! ```

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_bootstrap::adopted;
use rudderpost_kubeadm::static_pods::manifest_path;
use rudderpost_ops_hosts::add::Logins;
use rudderpost_pki::Certificates;
use rudderpost_ssh::adoption::{FileCopy, TRIAL_PATCHES_FOLDER};
use serde_json::{Value, json};

use crate::carried_files::{CarriedFiles, configuration_paths, is_kubeadms, mentions_a_secret};
use crate::host::NodeHost;
use crate::kubelet::{self, KubeletSettings};
use crate::patches::{self, PatchFile, common_text};
use crate::pod_edits::PodEdits;
use crate::report::{Report, Topic};
use crate::running::{RunningCluster, api_server_port};
use crate::static_pod::{HostMount, StaticPod, items, split_flag};
use crate::stored_configuration::{SECTIONS, fits_an_argument, to_spec, without_empty};

/// These name files that differ from host to host, or that the cluster's Secrets have.
const NOT_CONFIGURATION: [&str; 4] = ["audit-log-path", "etcd-cafile", "etcd-certfile", "etcd-keyfile"];

pub struct ControlPlane {
    pub cluster_configuration: Value,
    pub kubelet: Vec<KubeletSettings>,
    pub patches: Vec<PatchFile>,
    pub files: CarriedFiles,
    /// For each host, the annotation that lists the manifests which the spec has taken on whole.
    pub adopted_manifests: Vec<String>,
}

/// One host's real manifests, each with its edits, by component.
type Comparison = BTreeMap<&'static str, (StaticPod, PodEdits)>;

struct Reader<'a> {
    logins: &'a Logins,
    running: &'a RunningCluster,
    hosts: &'a [&'a NodeHost],
    kubelet: &'a [KubeletSettings],
}

pub async fn read(
    logins: &Logins,
    running: &RunningCluster,
    hosts: &[&NodeHost],
    report: &mut Report,
) -> Result<ControlPlane> {
    let kubelet: Vec<_> = hosts.iter().map(|host| KubeletSettings::of(host, &running.kubelet_config)).collect();
    let reader = Reader { logins, running, hosts, kubelet: &kubelet };
    let mut configuration = to_spec(&running.stored);
    let mut compared = reader.compare(&configuration, &[]).await?;
    let stored = configuration.clone();
    for (component, section) in SECTIONS.into_iter().filter(|(component, _)| compared[0].contains_key(component)) {
        let own = section.split('/').skip(1).fold(&mut configuration, |value, key| &mut value[key]);
        let pods: Vec<_> = hosts.iter().copied().zip(compared.iter().filter_map(|it| it.get(component))).collect();
        let mut taken = take_on_flags(own, &pods);
        taken.extend((component != "etcd").then(|| take_on_volumes(own, &pods)).into_iter().flatten());
        if !taken.is_empty() {
            report.add(Topic::TakenOver, format!("What {component} has beyond kubeadm-config: {}", taken.join(", ")));
        }
    }
    if without_empty(configuration.clone()) != without_empty(stored) {
        compared = reader.compare(&configuration, &[]).await?;
    }

    let mut patches = patch_files(hosts, &compared, report);
    if !patches.is_empty() {
        compared = reader.compare(&configuration, &patches).await?;
    }
    let adopted_manifests = hosts.iter().zip(&compared).map(|(host, own)| note_losses(host, own, report)).collect();
    let of_kubelets: Vec<_> = kubelet.iter().map(|it| it.patch.clone()).collect();
    patches.extend(PatchFile::new(kubelet::PATCH_NAME.into(), hosts, &of_kubelets));

    let mut files = CarriedFiles::new(format!("{}-files", running.control_plane_name));
    let names = reader.carry_files(&mut files, report).await?;
    let configured: Vec<_> = items(&configuration["apiServer"]["certSANs"]).cloned().collect();
    let added = names.into_iter().map(Value::from).filter(|name| !configured.contains(name));
    configuration["apiServer"]["certSANs"] = configured.iter().cloned().chain(added).collect();
    patches.iter().for_each(|patch| files.add_patch(patch));
    Ok(ControlPlane { cluster_configuration: without_empty(configuration), kubelet, patches, files, adopted_manifests })
}

impl Reader<'_> {
    async fn compare(&self, configuration: &Value, patches: &[PatchFile]) -> Result<Vec<Comparison>> {
        let compare = async |(index, host): (usize, &&NodeHost)| {
            let own = json!({
                "localAPIEndpoint": {"advertiseAddress": host.address(), "bindPort": api_server_port(&host.host)},
                "nodeRegistration": {"criSocket": self.kubelet[index].cri_socket},
                "patches": {"directory": TRIAL_PATCHES_FOLDER},
            });
            let spec = without_empty(json!({"clusterConfiguration": configuration, "initConfiguration": own}));
            let spec: KubeadmConfigSpec = serde_json::from_value(spec).context("kubeadm-config cannot be read")?;
            let RunningCluster { cluster, version, trusted, .. } = self.running;
            let config = adopted::kubeadm_config(&spec, cluster, version, trusted, host.node.name())?;
            let (mut connection, patches) = (self.logins.connect(host.name()).await?, patches::on_host(patches, index));
            let generated = connection.generate_manifests(&config, spec.external_etcd().is_none(), &patches).await;
            let generated =
                generated.with_context(|| format!("Host {} cannot show what kubeadm would write", host.name()))?;
            let pair = |(component, _): (&'static str, _)| {
                let file = generated.iter().find(|file| file.name().strip_suffix(".yaml") == Some(component))?;
                let (generated, real) = (StaticPod::parse(&file.content)?, host.host.component(component)?);
                let edits = PodEdits::between(&generated, &real);
                Some((component, (real, edits)))
            };
            anyhow::Ok(SECTIONS.into_iter().filter_map(pair).collect())
        };
        try_join_all(self.hosts.iter().enumerate().map(compare)).await
    }

    /// Adds the files that all hosts have alike. Returns the names that somebody has added to all API servers'
    /// certificates.
    async fn carry_files(&self, files: &mut CarriedFiles, report: &mut Report) -> Result<Vec<String>> {
        let folder = self.running.certificates_folder();
        let certificate = format!("{}/apiserver.crt", folder.trim_end_matches('/'));
        let copy = async |host: &&NodeHost| {
            let mut paths = named_files(host, folder);
            let pods = host.host.found.static_pods.iter().filter_map(|file| StaticPod::parse(&file.content));
            let is_keys = |path: &String| path == folder || is_kubeadms(&format!("{path}/"), folder);
            paths.extend(pods.flat_map(|pod| configuration_paths(&pod)).filter(|path| !is_keys(path)));
            let paths: Vec<&str> = paths.iter().chain([&certificate]).map(String::as_str).collect();
            let (copies, too_large) = self.logins.connect(host.name()).await?.copy_files(&paths).await?;
            let manifests = host.host.other_static_pods().map(|(file, _)| file.clone());
            anyhow::Ok((copies.into_iter().chain(manifests).collect::<BTreeSet<FileCopy>>(), too_large))
        };
        let (copies, too_large): (Vec<_>, Vec<_>) =
            try_join_all(self.hosts.iter().map(copy)).await?.into_iter().unzip();
        let is_shared = |file: &FileCopy| {
            copies.iter().all(|own| own.iter().any(|it| (&it.path, &it.content) == (&file.path, &file.content)))
        };
        let all = || copies.iter().flatten().filter(|file| !is_kubeadms(&file.path, folder));
        let mut lacking: BTreeSet<&str> =
            all().filter(|file| !is_shared(file)).map(|file| file.path.as_str()).collect();
        lacking.extend(too_large.iter().flatten().map(String::as_str));
        // A Pod would not start without its configuration.
        for (file, pod) in self.hosts.iter().flat_map(|host| host.host.other_static_pods()) {
            let needs = |path: &&str| configuration_paths(&pod).iter().any(|own| path.starts_with(own.as_str()));
            if lacking.iter().any(needs) {
                lacking.insert(&file.path);
            }
        }
        let of_first =
            copies[0].iter().filter(|it| !is_kubeadms(&it.path, folder) && !lacking.contains(it.path.as_str()));
        of_first.for_each(|file| files.add(file));
        if !lacking.is_empty() {
            let message = format!(
                "These files differ between the control-plane hosts, or are over 256 KiB: {}. They stay as they are. \
                 Put them on a new control-plane host yourself, from preKubeadmCommands or by hand",
                Vec::from_iter(lacking).join(", ")
            );
            report.add(Topic::NotExpressed, message);
        }

        let names_in = |own: &BTreeSet<FileCopy>| {
            let file = own.iter().find(|file| file.path == certificate);
            file.and_then(|it| Certificates::from_pem(&it.content).ok()).map(|it| it.names()).unwrap_or_default()
        };
        let mut names = names_in(&copies[0]);
        names.retain(|name| copies.iter().all(|own| names_in(own).contains(name)) && !self.is_default_name(name));
        Ok(names)
    }

    /// Whether kubeadm puts the name into the API server's certificate unasked.
    fn is_default_name(&self, name: &str) -> bool {
        let services = self.running.stored["networking"]["serviceSubnet"].as_str().unwrap_or_default();
        let is_in_services = |range: &str| {
            range
                .parse::<ipnet::IpNet>()
                .is_ok_and(|range| name.parse::<std::net::IpAddr>().is_ok_and(|it| range.contains(&it)))
        };
        name == "kubernetes"
            || name.starts_with("kubernetes.default")
            || name == self.running.endpoint_host()
            || services.split(',').any(is_in_services)
            || self.hosts.iter().any(|host| host.address() == name || host.node.name() == name)
    }
}

/// The files that the components' flags name.
fn named_files(host: &NodeHost, certificates_folder: &str) -> Vec<String> {
    let of_pod = |pod: StaticPod| {
        let flags = pod
            .words()
            .into_iter()
            .filter_map(split_flag)
            .filter(|(name, _)| !NOT_CONFIGURATION.contains(name) && !name.ends_with("-dir"));
        let paths = flags.flat_map(|(_, value)| value.split([',', ':'])).filter_map(|path| pod.path_on_host(path));
        paths.filter(|path| !is_kubeadms(path, certificates_folder)).collect::<Vec<_>>()
    };
    SECTIONS.iter().filter_map(|(component, _)| host.host.component(component)).flat_map(of_pod).collect()
}

type Pods<'a> = [(&'a NodeHost, &'a (StaticPod, PodEdits))];

/// Makes `extraArgs` agree with each edited flag that all hosts have alike. Returns what it has taken on.
fn take_on_flags(section: &mut Value, pods: &Pods) -> Vec<String> {
    let words = pods.iter().flat_map(|(_, (_, edits))| edits.added.iter().chain(&edits.removed));
    let edited: BTreeSet<&str> = words.filter_map(|word| split_flag(word)).map(|(name, _)| name).collect();
    let (mut arguments, mut taken) = (Vec::from_iter(items(&section["extraArgs"]).cloned()), Vec::new());
    for name in edited {
        let first = pods[0].1.0.flag_values(name);
        let by_host: Vec<_> = pods.iter().map(|(host, (pod, _))| (*host, pod.flag_values(name).join("\n"))).collect();
        let Some(common) = common_text(&by_host) else { continue };
        // A value with the host's own address becomes a patch, and so does any after the first.
        arguments.retain(|it| it["name"] != name);
        if fits_an_argument(&common) && !mentions_a_secret(&format!("{name}={common}")) {
            arguments.extend(first.first().map(|value| json!({"name": name, "value": value})));
            taken.extend(first.first().map(|_| format!("--{name}")));
        }
    }
    section["extraArgs"] = json!(arguments);
    taken
}

/// Adds to `extraVolumes` each added volume that all hosts have alike.
fn take_on_volumes(section: &mut Value, pods: &Pods) -> Vec<String> {
    let (first, edits) = pods[0].1;
    let is_added = |it: &HostMount| {
        let patched = edits.patch.iter().flat_map(|patch| items(&patch["spec"]["volumes"]));
        patched.into_iter().any(|volume| volume["name"] == it.volume["name"] && volume["hostPath"]["path"].is_string())
    };
    let is_everywhere = |it: &HostMount| pods.iter().all(|(_, (pod, _))| pod.host_mounts().contains(it));
    let (mut volumes, mut taken) = (Vec::from_iter(items(&section["extraVolumes"]).cloned()), Vec::new());
    for it in first.host_mounts().iter().filter(|it| is_added(it) && is_everywhere(it)) {
        volumes.retain(|volume| volume["name"] != it.volume["name"]);
        volumes.push(json!({
            "name": it.volume["name"],
            "hostPath": it.host_path,
            "mountPath": it.mount_path,
            "readOnly": (it.mount["readOnly"] == true).then_some(true),
            "pathType": it.volume["hostPath"]["type"].as_str().filter(|type_| !type_.is_empty()),
        }));
        taken.push(format!("the volume {}", it.host_path));
    }
    section["extraVolumes"] = json!(volumes);
    taken
}

fn patch_files(hosts: &[&NodeHost], compared: &[Comparison], report: &mut Report) -> Vec<PatchFile> {
    let mut files = Vec::new();
    for (component, _) in SECTIONS {
        let edits = || compared.iter().map(|own| own.get(component).map(|(_, edits)| edits));
        let strategic: Vec<_> = edits().map(|it| it?.patch.clone()).collect();
        let commands: Vec<_> = edits().map(|it| it?.command_patch()).collect();
        files.extend(PatchFile::new(format!("{component}0+json.yaml"), hosts, &commands));
        files.extend(PatchFile::new(format!("{component}1+strategic.yaml"), hosts, &strategic));
        for (host, edits) in hosts.iter().zip(edits()).filter_map(|(host, edits)| Some((host, edits?))) {
            let kept =
                PodEdits { added: edits.added.clone(), patch: edits.patch.clone(), ..Default::default() }.describe();
            if !kept.is_empty() {
                let message = format!("edits of {component}, as a patch: {}", kept.join(", "));
                report.add_for(host.name(), Topic::TakenOver, message);
            }
        }
    }
    files
}

/// Returns the annotation for the manifests that lose nothing.
fn note_losses(host: &NodeHost, compared: &Comparison, report: &mut Report) -> String {
    let mut whole = Vec::new();
    for (component, (_, edits)) in compared {
        if *edits == PodEdits::default() {
            whole.extend(host.host.manifest_of(component).and_then(|file| str::from_utf8(&file.content).ok()));
            continue;
        }
        let message = format!(
            "{} has edits that the spec cannot hold: {}. An update stops before it would undo them",
            manifest_path(component),
            edits.describe().join(", ")
        );
        report.add_for(host.name(), Topic::NotExpressed, message);
    }
    adopted::manifests_annotation(whole)
}
