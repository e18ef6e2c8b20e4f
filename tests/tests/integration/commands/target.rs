//! The choice of management cluster, and what needs none.

use std::net::TcpListener;

use rudderpost_tests::{Management, rudderpost};

use super::{assert_says, edited, generated};

fn kubeconfig(port: u16) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: a\ncontexts: [{{name: a, context: {{cluster: a}}}}]\n\
         clusters: [{{name: a, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]\n"
    )
}

#[test]
fn a_dead_or_silent_api_server_is_named_with_the_way_it_was_chosen() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    std::fs::write(&file, kubeconfig(port)).unwrap();
    let error = rudderpost(["host", "list"]).env("KUBECONFIG", &file).fails();
    assert_says(&error, &[&format!("127.0.0.1:{port}"), "KUBECONFIG=", "no answer within"]);

    drop(silent);
    let list = || rudderpost(["host", "list", "--kubeconfig"]).arg(&file);
    assert_says(&list().fails(), &["cannot reach", "Connection refused"]);
    assert_says(&list().args(["--context", "b"]).fails(), &["has no context \"b\"; it has: a"]);
    assert_says(&rudderpost(["host", "list"]).fails(), &["there is no management cluster", "rudderpost local start"]);
}

#[test]
fn up_neither_uses_the_home_kubeconfig_nor_starts_anything_for_a_bad_file() {
    let management = Management::unstarted();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    std::fs::create_dir(management.scratch().join(".kube")).unwrap();
    std::fs::write(management.scratch().join(".kube/config"), kubeconfig(listener.local_addr().unwrap().port()))
        .unwrap();

    let manifest = edited(&generated("demo", "127.0.0.1", 1), "replicas", "replica");
    let error = management.rudderpost(["up", "-f", "-"]).env("HOME", management.scratch()).stdin(manifest).fails();
    assert_says(&error, &["nothing was applied", "<stdin>:", "KubeadmControlPlane demo-control-plane: spec.replica:"]);
    assert!(!management.state_dir().exists());
    assert!(listener.accept().is_err());
}

#[test]
fn init_asks_for_an_image_and_prints_the_crds_without_a_cluster() {
    assert_says(&rudderpost(["init", "--dry-run"]).fails(), &["pass --image"]);
    let printed = rudderpost(["init", "--crds-only", "--dry-run", "-o", "yaml"]).ok();
    assert_says(&printed, &["name: clusters.cluster.x-k8s.io", "name: sshhosts.infrastructure.cluster.x-k8s.io"]);
    assert_eq!(rudderpost(["version", "-o", "short"]).ok(), format!("v{}\n", env!("CARGO_PKG_VERSION")));
}
