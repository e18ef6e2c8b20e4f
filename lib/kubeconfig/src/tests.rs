use crate::Kubeconfig;

const GOOD: &str = "current-context: c
clusters:
- {name: c, cluster: {server: 'https://192.0.2.1:6443'}}
contexts:
- {name: c, context: {cluster: c, user: u, namespace: 007}}
users:
- {name: u, user: {token: hunter2}}
";

fn select(files: &[&str]) -> Result<kube::Config, String> {
    let mut kubeconfig = Kubeconfig::default();
    for (index, text) in files.iter().enumerate() {
        kubeconfig.add(&format!("file {index}"), text.as_bytes(), Some("/".as_ref())).map_err(|it| it.to_string())?;
    }
    kubeconfig.select(kubeconfig.current_context().unwrap()).map_err(|error| error.to_string())
}

#[test]
fn the_first_file_that_sets_something_wins_and_unused_entries_do_not_matter() {
    let first = "current-context: ''\nusers: null\ncontexts: [{name: bare}]\nclusters:
- {name: c, cluster: {server: '192.0.2.2', insecure-skip-tls-verify: true, proxy-url: ''}}
- {name: broken, cluster: {certificate-authority: /absent, certificate-authority-data: '!'}}";
    let config = select(&["", first, GOOD]).unwrap();
    assert_eq!((&*config.cluster_url.to_string(), &*config.default_namespace), ("https://192.0.2.2/", "007"));
    assert!(config.auth_info.token.is_some() && config.proxy_url.is_none());
}

#[test]
fn no_credential_goes_to_a_server_without_tls() {
    assert!(select(&[&GOOD.replace("https", "http")]).unwrap().auth_info.token.is_none());
}

#[test]
fn a_message_names_the_file_and_the_entry_and_no_secret() {
    for (from, to, expected) in [
        ("hunter2", "\"hunter2\\nx\"", "line 7: user u has a token with a line break"),
        ("hunter2}}", "[hunter2}}", "line 7: not valid YAML"),
        ("token: hunter2", "tokenFile: absent", "line 7: user u has an unreadable tokenFile /absent: No such file"),
        ("token: ", "client-certificate-data: aGk=, client-key-data: a", "user u has a client certificate that is not"),
        ("token: hunter2", "exec: {command: login}", "line 7: user u has no exec.apiVersion"),
        ("token: hunter2", "auth-provider: {name: gcp}", "line 7: user u uses an auth-provider"),
        ("server:", "certificate-authority-data: aGk=, server:", "line 3: cluster c has a CA that holds no PEM"),
        ("server:", "proxy-url: 'ftp://a:hunter2@b', server:", "line 3: cluster c has a proxy-url"),
        ("server:", "sever:", "line 3: cluster c has no server"),
        ("cluster: c,", "cluster: d,", "line 5: context c names the cluster d, which is not defined"),
        ("users:", "users:\n- {name: u}", "line 8: user u is defined twice"),
    ] {
        let error = select(&[&GOOD.replace(from, to)]).unwrap_err();
        assert!(error.starts_with("file 0, ") && error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}
