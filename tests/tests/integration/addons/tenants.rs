//! What a tenant can and cannot do.

use rudderpost_tests::{Run, repository};

use super::*;

async fn bind_role(side: &side::Side, rule: Value, subject: Value) {
    let rbac = |kind, rest| object("rbac.authorization.k8s.io/v1", kind, "deployer", rest);
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "deployer"});
    side.apply(rbac("Role", json!({"rules": [rule]}))).await;
    side.apply(rbac("RoleBinding", json!({"roleRef": role, "subjects": [subject]}))).await;
}

impl World {
    /// The account `deployer`, with every right in this test's namespace of dev.
    pub async fn create_account(&self) {
        self.dev.apply(object("v1", "Namespace", self.name, json!({}))).await;
        let everything = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
        let account = json!({"kind": "ServiceAccount", "name": "deployer", "namespace": self.name});
        bind_role(&self.dev, everything, account).await;
    }

    /// Lets that account fetch from these URLs, and no others.
    pub async fn grant(&self, urls: &[&str]) {
        let spec = json!({"accounts": [format!("{}:deployer", self.name)], "urls": urls});
        self.home.apply(object(world::API, "AddonSourceGrant", "deployer", json!({"spec": spec}))).await;
    }
}

#[tokio::test]
async fn a_tenant_has_only_the_accounts_and_secrets_that_it_was_granted() {
    let world = World::start("tenant").await;
    let dev = &world.dev;
    world.create_account().await;
    world.grant(&[&world.forge.url("fleet")]).await;
    let account = json!({"apiGroups": ["addons.cluster.x-k8s.io"], "resources": ["accounts"], "verbs": ["use"], "resourceNames": ["tenant:deployer"]});
    bind_role(&world.home, account, json!({"kind": "User", "name": "team"})).await;
    world.kubectl("apply -f").arg(repository().join("config/rbac/people.yaml")).ok();
    world.kubectl("create rolebinding author --clusterrole rudderpost-addon-author --user team").ok();

    let own = json!({"serviceAccount": "deployer", "clusterSelector": {"matchLabels": {"env": "dev"}}});
    let write = |addon: &str, specs: &[Value]| -> Run {
        let manifest = world.manifest(addon, &[&[world.git("ok"), own.clone()], specs].concat());
        world.kubectl("--as team apply --server-side --force-conflicts -f -").stdin(manifest.to_string())
    };
    let elsewhere = object("v1", "ConfigMap", "a", json!({"metadata": {"namespace": "kube-system"}})).to_string();
    let commit = world.forge.commit(&[
        ("ok/a.yaml", &config_map("a", "tenant's")),
        ("admin/a.yaml", &config_map("a", "administrator's")),
        ("elsewhere/a.yaml", &elsewhere),
        ("crd/a.yaml", &widget_crd("tenant.example.com", json!({}))),
        ("peek/Chart.yaml", "{apiVersion: v2, name: peek, version: 1.0.0}"),
        ("peek/templates/a.yaml", &config_map("a", "{{ len (lookup `v1` `Secret` `kube-system` ``) }}")),
    ]);
    write("it", &[]).ok();
    world.ready("it", "dev", &commit).await;
    for path in ["elsewhere", "crd", "peek"] {
        write("it", &[world.git(path)]).ok();
        assert_says(&world.shows("it", "dev", "Failed", "forbidden").await, &["system:serviceaccount:tenant:deployer"]);
    }
    assert_eq!(dev.get("CustomResourceDefinition/widgets.tenant.example.com").await, None);

    world.secret("shared", json!({"a.yaml": config_map("a", "secret")})).await;
    let from = |name: &str| json!({"source": {"git": null, "secret": {"name": name}}});
    let login = json!({"source": {"git": {"credentialsRef": {"name": "dev-kubeconfig"}}}});
    let values = json!({"substitute": true, "valuesFrom": [{"secret": {"name": "{{ cluster.name }}-kubeconfig"}, "key": "value"}]});
    for (spec, cause) in [
        (from("dev-kubeconfig"), "is not of the type"),
        (login, "is not of the type"),
        (values, "is not of the type"),
        (from("shared"), "is not for the account tenant:deployer"),
    ] {
        write("it", &[spec]).ok();
        world.shows("it", "dev", "Failed", cause).await;
    }
    world.kubectl("annotate secret shared rudderpost.cluster.x-k8s.io/accounts=other:x,tenant:deployer").ok();
    dev.has_value("a", "secret").await;

    // The administrator gets the object that the tenant has, and the tenant cannot touch that Addon.
    world.add_to_dev("admin", &[world.git("admin")]).await;
    dev.has_value("a", "administrator's").await;
    world.shows("it", "dev", "Failed", "is also in Addon tenant-admin").await;
    world.kubectl("create role grants --verb=* --resource=addonsourcegrants").ok();
    world.kubectl("create rolebinding grants --role grants --user team").ok();
    for (command, account) in [
        (world.kubectl("--as team label addonsourcegrant deployer changed="), "cluster-admin"),
        (write("new", &[json!({"serviceAccount": null})]), "cluster-admin"),
        (write("new", &[json!({"namespace": "kube-system"})]), "kube-system:deployer"),
        (write("it", &[json!({"serviceAccount": "other"})]), "tenant:other"),
        (write("admin", &[]), "cluster-admin"),
        (world.kubectl("--as team delete addon tenant-admin"), "cluster-admin"),
    ] {
        assert_says(&command.fails(), &[&format!("account {account}, which team may not use")]);
    }

    // It cannot hold on to a right that is taken out of the repository, or take over an orphaned name.
    let grant = object("rbac.authorization.k8s.io/v1", "Role", "extra", json!({})).to_string();
    world.ready("admin", "dev", &world.forge.commit(&[("admin/role.yaml", &grant)])).await;
    write("it", &[json!({"suspend": true, "source": {"git": {"path": "missing"}}})]).ok();
    world.shows("it", "dev", "Waiting", "suspended").await;
    world.forge.commit(&[("admin/role.yaml", "")]);
    dev.gone("Role/extra").await;
    world.kubectl("delete addon tenant-admin").ok();
    write("admin", &[json!({"onRemoval": "Delete"})]).ok();
    world.shows("admin", "dev", "Failed", "choose another name").await;
    world.kubectl("--as team delete addon tenant-it tenant-admin").ok();
    dev.has_value("a", "administrator's").await;
}

#[tokio::test]
async fn the_example_repository_lands_its_policies_before_its_tenants() {
    let world = World::start("example").await;
    let example = repository().join("examples/fleet");
    Run::new("cp", ["-r"]).args([example.join("."), world.forge.tree()]).ok();
    let commit = world.forge.commit(&[]);
    let addons = std::fs::read_to_string(example.join("addons.yaml")).unwrap();
    world.kubectl("label clusters --all tenant/team-a=true").ok();
    world.links[0].cut_off("PATCH /apis/networking.k8s.io/");
    world
        .kubectl("apply -f -")
        .stdin(addons.replace("https://git.example.com/fleet.git", &world.forge.url("fleet")))
        .ok();

    let in_team = |side: &side::Side| side::Side { client: side.client.clone(), namespace: "team-a".into() };
    let (dev, prod) = (in_team(&world.dev), in_team(&world.prod));
    assert_eq!(prod.until("Deployment/web", |_| true).await["spec"]["replicas"], 3);
    eventually("the policies to be held up", async || (world.links[0].cut_off_so_far() > 1).then_some(())).await;
    assert_eq!((dev.get("NetworkPolicy/default-deny").await, dev.get("Deployment/web").await), (None, None));
    world.links[0].restore();
    dev.report("web", 1).await;
    assert!(dev.get("NetworkPolicy/default-deny").await.is_some());
    world
        .home
        .until("AddonBinding/team-a.dev", |it| {
            it["status"]["state"] == "Ready" && it["status"]["appliedRevision"] == commit
        })
        .await;
}
