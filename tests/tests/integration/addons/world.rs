//! The Clusters `dev` and `prod`, in a namespace of the test's own. Tests that run at the same time share the servers.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use rudderpost_tests::{Forge, Management, Process, Proxy, Run, artifacts, tool};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use super::object;
use super::side::Side;

pub const API: &str = "addons.cluster.x-k8s.io/v1beta2";

pub struct Servers {
    manager: Mutex<Process>,
    /// It has only the controller's own role.
    pub kubeconfig: PathBuf,
    pub management: Management,
    workloads: [Management; 2],
    turn: Arc<RwLock<()>>,
}

fn spawn_manager(management: &Management, kubeconfig: &std::path::Path) -> Process {
    let path = format!("{}:{}", artifacts().join("bin").display(), std::env::var("PATH").unwrap());
    let flags =
        "manager --controllers=addons --health-addr=0 --diagnostics-address=0 --leader-elect=false --kubeconfig";
    management.rudderpost(flags.split(' ')).arg(kubeconfig).env("PATH", path).spawn()
}

impl Servers {
    async fn get() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Servers>> = Mutex::const_new(Weak::new());
        let mut running = RUNNING.lock().await;
        if let Some(servers) = running.upgrade() {
            return servers;
        }
        let [management, dev, prod] = [(); 3].map(|()| Management::unstarted());
        let starts = [&management, &dev, &prod].map(|it| it.rudderpost(["local", "start", "--no-manager"]).spawn());
        starts.into_iter().for_each(|mut start| drop(start.wait().ok()));
        let kubeconfig = management.kubeconfig_for("addons");
        let manager = spawn_manager(&management, &kubeconfig).into();
        let servers = Arc::new(Self { manager, kubeconfig, management, workloads: [dev, prod], turn: Arc::default() });
        *running = Arc::downgrade(&servers);
        servers
    }
}

type Turn = (Option<OwnedRwLockReadGuard<()>>, Option<OwnedRwLockWriteGuard<()>>);

pub struct World {
    /// Also the namespace in all three servers, and the start of each Addon's name.
    pub name: &'static str,
    pub home: Side,
    pub dev: Side,
    pub prod: Side,
    /// The manager's ways to dev and prod.
    pub links: [Proxy; 2],
    pub forge: Forge,
    _turn: Turn,
    pub servers: Arc<Servers>,
}

impl World {
    pub async fn start(name: &'static str) -> Self {
        let servers = Servers::get().await;
        Self::with(name, (Some(servers.turn.clone().read_owned().await), None), servers).await
    }

    /// For a test that replaces the manager.
    pub async fn alone(name: &'static str) -> Self {
        let servers = Servers::get().await;
        Self::with(name, (None, Some(servers.turn.clone().write_owned().await)), servers).await
    }

    async fn with(name: &'static str, turn: Turn, servers: Arc<Servers>) -> Self {
        let side = async |server: &Management| Side { client: server.new_client().await, namespace: name.into() };
        let (home, dev, prod) =
            (side(&servers.management).await, side(&servers.workloads[0]).await, side(&servers.workloads[1]).await);
        let links = servers.workloads.each_ref().map(|server| Proxy::start(server, "none"));
        home.apply(object("v1", "Namespace", name, json!({}))).await;
        for (cluster, link) in ["dev", "prod"].into_iter().zip(&links) {
            let metadata = json!({"labels": {"env": cluster, "cluster.x-k8s.io/cluster-name": cluster}});
            let data = json!({"value": std::fs::read_to_string(&link.kubeconfig).unwrap()});
            home.apply(object(
                "v1",
                "Secret",
                &format!("{cluster}-kubeconfig"),
                json!({"metadata": metadata, "stringData": data}),
            ))
            .await;
            let spec = json!({
                "controlPlaneRef": {"apiGroup": "example.com", "kind": "Plane", "name": cluster},
                "controlPlaneEndpoint": {"host": format!("{cluster}.invalid"), "port": 6443},
            });
            home.apply(object(
                "cluster.x-k8s.io/v1beta2",
                "Cluster",
                cluster,
                json!({"metadata": metadata, "spec": spec}),
            ))
            .await;
        }
        let world = Self { name, home, dev, prod, links, forge: Forge::start(), _turn: turn, servers };
        world.initialize("dev", true).await;
        world.initialize("prod", true).await;
        world
    }

    pub async fn initialize(&self, cluster: &str, is_done: bool) {
        let status = json!({"initialization": {"controlPlaneInitialized": is_done}});
        self.home.patch(&format!("Cluster/{cluster}/status"), json!({"status": status})).await;
    }

    /// By default with the usual kubeconfig. Returns the log of the last one.
    pub async fn replace_manager(&self, kubeconfig: Option<&str>) -> String {
        let mut manager = self.servers.manager.lock().await;
        let log = manager.kill().stderr;
        *manager =
            spawn_manager(&self.servers.management, kubeconfig.map_or(&self.servers.kubeconfig, |path| path.as_ref()));
        log
    }

    pub async fn log(&self) -> String {
        self.servers.manager.lock().await.stderr()
    }

    pub fn rudderpost(&self, line: &str) -> Run {
        self.servers.management.rudderpost(line.split(' ')).args(["-n", self.name])
    }

    pub fn kubectl(&self, line: &str) -> Run {
        self.servers.management.kubectl(["-n", self.name]).args(line.split(' '))
    }

    /// kubectl or helm, in dev.
    pub fn in_dev(&self, program: &str, line: &str) -> Run {
        let run = Run::new(tool(program), line.split(' ')).args(["-n", self.name]).env("HOME", self.forge.tree());
        run.env("KUBECONFIG", self.servers.workloads[0].kubeconfig())
    }

    /// Makes these the objects of the ConfigMap source `name`, and returns the spec that names it.
    pub async fn content(&self, name: &str, objects: &[Value]) -> Value {
        self.home
            .apply(object("v1", "ConfigMap", name, json!({"data": {"all.yaml": json!(objects).to_string()}})))
            .await;
        json!({"source": {"configMap": {"name": name}}})
    }

    pub fn id(&self, addon: &str) -> String {
        format!("{}-{addon}", self.name)
    }

    pub fn git(&self, path: &str) -> Value {
        json!({"source": {"git": {"url": self.forge.url("fleet"), "path": path}}})
    }

    pub fn chart(&self, version: &str) -> Value {
        json!({"source": {"helm": {"repository": self.forge.url("charts"), "chart": "app", "version": version}}})
    }

    /// For both clusters and without delays, unless one of `specs` says otherwise.
    pub fn manifest(&self, addon: &str, specs: &[Value]) -> Value {
        let mut spec =
            json!({"clusterSelector": {}, "namespace": self.name, "intervalSeconds": 2, "pruneGraceSeconds": 0});
        specs.iter().for_each(|more| json_patch::merge(&mut spec, more));
        object(API, "Addon", &self.id(addon), json!({"spec": spec}))
    }

    pub async fn add(&self, addon: &str, specs: &[Value]) {
        self.home.apply(self.manifest(addon, specs)).await;
    }

    /// Like [`Self::add`], for dev alone.
    pub async fn add_to_dev(&self, addon: &str, specs: &[Value]) {
        self.add(addon, &[&[json!({"clusterSelector": {"matchLabels": {"env": "dev"}}})], specs].concat()).await;
    }

    pub async fn change(&self, addon: &str, spec: Value) {
        self.home.patch(&format!("Addon/{}", self.id(addon)), json!({"spec": spec})).await;
    }

    pub async fn secret(&self, name: &str, data: Value) {
        self.home
            .apply(object("v1", "Secret", name, json!({"type": "addons.cluster.x-k8s.io/addon", "stringData": data})))
            .await;
    }

    pub fn binding(&self, addon: &str, cluster: &str) -> String {
        format!("AddonBinding/{}.{cluster}", self.id(addon))
    }

    /// A binding's status, once it is about the Addon's latest spec and passes `check`.
    pub async fn status(&self, addon: &str, cluster: &str, check: impl Fn(&Value) -> bool) -> Value {
        let generation = self.home.field(&format!("Addon/{}", self.id(addon)), "/metadata/generation").await;
        let is_reached = |it: &Value| it["status"]["addonGeneration"] == generation && check(&it["status"]);
        self.home.until(&self.binding(addon, cluster), is_reached).await["status"].clone()
    }

    /// Returns the whole message.
    pub async fn shows(&self, addon: &str, cluster: &str, state: &str, text: &str) -> String {
        let message = |status: &Value| status["message"].as_str().unwrap_or_default().to_owned();
        message(&self.status(addon, cluster, |it| it["state"] == state && message(it).contains(text)).await)
    }

    pub async fn ready(&self, addon: &str, cluster: &str, revision: &str) -> Value {
        self.status(addon, cluster, |it| it["state"] == "Ready" && it["appliedRevision"] == revision).await
    }
}

impl Drop for World {
    /// Its Addons would otherwise keep the shared manager busy.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- {}\n{}",
                self.name,
                self.kubectl("get addonbindings,clusterresourcesets -o wide").best_effort()
            );
        }
        self.kubectl("annotate addons,addonbindings,clusterresourcesets --all cluster.x-k8s.io/paused=").best_effort();
        self.kubectl("delete clusters --all --wait=false").best_effort();
    }
}
