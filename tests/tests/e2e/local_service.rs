//! `local install-service`, inside a lab host, as root and as another user.

use std::fs;

use rudderpost_tests::{Lab, Output, System, artifacts, eventually};
use serde_json::Value;

use crate::world::assert_says;

const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kube-controller-manager"];

/// One user's local management cluster on host 1.
struct Local<'a> {
    lab: &'a Lab,
    user: &'a str,
}

impl Local<'_> {
    /// The folder's name has all that a unit file could mistake.
    fn shell(&self, script: &str) -> Output {
        let script = format!("export RUDDERPOST_STATE_DIR=~/'a \"b\" 100%h $HOME'; {script}");
        let script = shlex::try_quote(&script).unwrap();
        self.lab.try_console(1, &format!("cd / && runuser -u {0} -- env HOME=$(echo ~{0}) sh -c {script}", self.user))
    }

    fn run(&self, words: &str) -> Output {
        self.shell(&format!("rudderpost {words}"))
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.run("local status -o json").stdout).unwrap()
    }

    fn kubectl(&self, words: &str) -> String {
        self.shell(&format!("kubectl --kubeconfig \"$RUDDERPOST_STATE_DIR/kubeconfig\" {words}")).ok()
    }

    fn is_in_its_unit(&self, status: &Value) -> bool {
        self.lab.console(1, &format!("cat /proc/{}/cgroup", status["supervisorPid"])).contains("rudderpost-local-")
    }

    async fn comes_back(&self, after: &Value) -> Value {
        let is_back = |status: &Value| status["state"] == "Running" && status["supervisorPid"] != *after;
        eventually("the local cluster", async || Some(self.status()).filter(is_back)).await
    }

    async fn survives_a_power_cut(&self) {
        self.kubectl("create configmap kept");
        self.lab.power_off(1);
        self.lab.power_on(1);
        let status = self.comes_back(&Value::Null).await;
        assert!(self.is_in_its_unit(&status));
        self.kubectl("get configmap kept");
    }
}

fn put_programs(lab: &Lab) {
    let mut manifest: Value = serde_json::from_slice(&fs::read(artifacts().join("manifest.json")).unwrap()).unwrap();
    let entries = manifest["artifacts"].as_array_mut().unwrap();
    entries.retain(|entry| PROGRAMS.iter().any(|name| entry["name"] == *name));
    entries.retain(|entry| entry["name"] == "etcd" || entry["version"].as_str().unwrap().contains("1.34."));
    for path in entries.iter().map(|entry| entry["path"].as_str().unwrap()) {
        lab.put(1, &format!("/srv/programs/{path}"), fs::read(artifacts().join(path)).unwrap());
    }
    lab.put(1, "/srv/programs/manifest.json", manifest.to_string());
    lab.put(1, "/usr/local/bin/kubectl", fs::read(rudderpost_tests::tool("kubectl")).unwrap());
    lab.console(1, "chmod -R a+rX /srv/programs && chmod 755 /usr/local/bin/kubectl");
    lab.put_rudderpost(1);
}

#[tokio::test]
async fn local_service() {
    let lab = Lab::start_with(1, System::Debian13);
    put_programs(&lab);
    let units = || lab.console(1, "find /etc/systemd /home -name 'rudderpost-local-*'");

    let root = Local { lab: &lab, user: "root" };
    assert_says(&root.run("local install-service --artifacts /srv/none").fails(), "no service was installed");
    assert_eq!(units(), "");
    root.run("local start --controllers core --artifacts /srv/programs").ok();
    root.shell("HTTPS_PROXY=http://me:hunter2@127.0.0.1:1 rudderpost local install-service").ok();
    let status = root.status();
    assert!(root.is_in_its_unit(&status) && status["controllers"][0] == "core", "{status}");
    let unit = format!("/etc/systemd/system/{}", status["service"].as_str().unwrap());
    assert_eq!(lab.console(1, &format!("systemd-analyze verify {unit} 2>&1 && ! grep hunter2 {unit}")), "");
    root.run("local install-service").ok();
    assert_eq!(root.status()["supervisorPid"], status["supervisorPid"]);

    root.survives_a_power_cut().await;
    let status = root.status();
    assert_eq!(status["controllers"][0], "core");
    lab.console(1, &format!("grep -qa HTTPS_PROXY= /proc/{}/environ", status["components"][3]["pid"]));
    lab.console(1, &format!("kill -KILL {}", status["supervisorPid"]));
    root.comes_back(&status["supervisorPid"]).await;

    root.run("local stop").ok();
    assert_eq!(lab.try_console(1, &format!("systemctl is-active {}", status["service"])).stdout, "inactive\n");
    root.run("local start -v=10").ok();
    let status = root.status();
    assert!(root.is_in_its_unit(&status) && status["verbosity"] == 10, "{status}");
    root.run("local uninstall-service").ok();
    let status = root.status();
    assert!(status["state"] == "Running" && status["service"].is_null() && !root.is_in_its_unit(&status), "{status}");
    assert_eq!(units(), "");
    root.run("local stop").ok();

    // The host has no pam_systemd, which sets this variable, and no polkit, which lets users turn lingering on.
    lab.put(1, "/etc/systemd/system/user@.service.d/lab.conf", "[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n");
    lab.console(1, "systemctl daemon-reload && useradd --create-home ops");
    let user = Local { lab: &lab, user: "ops" };
    assert_says(&user.run("local install-service --artifacts /srv/programs").fails(), "sudo loginctl enable-linger");
    lab.console(1, "loginctl enable-linger ops");
    user.run("local install-service --artifacts /srv/programs").ok();
    user.survives_a_power_cut().await;
    assert_eq!(root.status()["state"], "Stopped");
    user.run("local stop").ok();
    user.run("local uninstall-service").ok();
    assert_eq!((user.status()["state"].as_str(), units().as_str()), (Some("Stopped"), ""));
}
