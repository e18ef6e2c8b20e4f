//! What is refused.

use super::*;

/// Text that compresses to no less than three quarters.
fn noise(mebibytes: usize) -> String {
    rudderpost_tests::Run::new("sh", ["-c", &format!("head -c {mebibytes}M /dev/urandom | base64")]).ok()
}

#[tokio::test]
async fn what_is_too_large_or_leads_outside_is_refused_and_delays_nothing_else() {
    let world = World::start("limits").await;
    std::fs::create_dir(world.forge.tree().join("linked")).unwrap();
    std::os::unix::fs::symlink(&world.servers.kubeconfig, world.forge.tree().join("linked/a.yaml")).unwrap();
    let commit = world.forge.commit(&[
        ("good/a.yaml", &config_map("a", "1")),
        ("remote/kustomization.yaml", &format!("resources: ['{}']", world.forge.url("charts/a.tgz"))),
        ("above/kustomization.yaml", "resources: [../..]"),
        ("lfs/kustomization.yaml", "secretGenerator: [{name: big, files: [pointer]}]"),
        ("lfs/pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
    ]);
    for (path, cause) in [
        ("../{{ cluster.name }}", "../dev points outside the repository"),
        ("linked", "the link linked/a.yaml points outside"),
        ("remote", "remote/kustomization.yaml: remote bases are not supported"),
        ("above", "../.. points outside"),
        ("lfs", "is made from a Git LFS file"),
    ] {
        world.add_to_dev("bad", &[world.git(path)]).await;
        world.shows("bad", "dev", "Failed", cause).await;
    }
    world.add_to_dev("good", &[world.git("good")]).await;
    world.ready("good", "dev", &commit).await;
    assert_eq!(world.forge.downloads(), 1);

    let parts = ["a", "b", "c", "d", "e", "f"].map(|name| (name, noise(3)));
    world.forge.publish("app", "1.0.0", &parts.each_ref().map(|(name, text)| (*name, text.as_str())));
    world.add_to_dev("chart", &[world.chart("1.0.0")]).await;
    world.shows("chart", "dev", "Failed", "larger than the limit of 16 MiB").await;
    world.forge.commit(&[("noise", &noise(33))]);
    world.shows("good", "dev", "Failed", "larger than the limit of 32 MiB").await;

    for (spec, cause) in [
        (json!({"source": {"git": {"url": "file:///etc"}}}), "give an https://"),
        (json!({"source": {"git": {"url": "https://a:b@git.invalid/c"}}}), "without a password"),
        (json!({"source": {"configMap": {"name": "a"}}}), "exactly one of"),
        (json!({"namespace": null, "serviceAccount": "a"}), "set namespace too"),
    ] {
        assert_says(
            &world.kubectl("apply -f -").stdin(world.manifest("new", &[world.git("."), spec]).to_string()).fails(),
            &[cause],
        );
    }
}
