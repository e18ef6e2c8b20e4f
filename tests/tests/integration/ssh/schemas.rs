use rudderpost_tests::Management;

#[tokio::test]
async fn the_api_server_refuses_bad_objects_and_broken_claims_by_name() {
    let management = Management::start().await;
    let object = |kind: &str, spec: &str| {
        format!(
            "{{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: {kind}, metadata: {{name: a}}, spec: {spec}}}"
        )
    };
    let host = |fields: &str| object("SSHHost", &format!("{{credentialsRef: {{name: k}}, {fields}}}"));
    let trusting = |fields: &str| host(&format!("address: 127.0.0.1, hostKeyPolicy: TrustOnFirstUse, {fields}"));
    let claim =
        |id: &str, phase: &str| trusting(&format!("claim: {{id: {id}, machine: m, cluster: c, phase: {phase}}}"));
    let template = |spec: &str| object("SSHMachineTemplate", &format!("{{template: {{spec: {spec}}}}}"));
    let cluster = |host: &str| object("SSHCluster", &format!("{{controlPlaneEndpoint: {{host: '{host}', port: 1}}}}"));

    // An empty expectation means that the object is accepted.
    for (manifest, expected) in [
        (host("address: 127.0.0.1"), "or set hostKeyPolicy"),
        (host("address: 127.0.0.1, hostKeys: ['SHA256:abc']"), "its type, a space and its data"),
        (host("address: 'root@127.0.0.1:22', hostKeyPolicy: TrustOnFirstUse"), "fields of their own"),
        (trusting("nodeAddress: eth1"), "must be an IP address"),
        (trusting("waivedChecks: [Swap, ForeignKubernetes]"), "cannot be waived"),
        (trusting("waivedChecks: [swap]"), "\"Swap\""),
        (trusting("reservedFor: 'Not A Name'"), "spec.reservedFor"),
        (trusting("releaseTimeoutSeconds: -1"), "spec.releaseTimeoutSeconds"),
        (trusting("waivedChecks: [Swap, CPU], reservedFor: c, unclaimable: true, releaseTimeoutSeconds: 0"), ""),
        (trusting("bmc: {address: 'http://127.0.0.1', credentialsRef: {name: b}}"), "give an https:// URL"),
        (trusting("bmc: {address: 'https://me:pw@127.0.0.1', credentialsRef: {name: b}}"), "without a user"),
        (
            trusting("bmc: {address: 'https://127.0.0.1', credentialsRef: {name: b}, certificateSHA256: 'ab'}"),
            "64 hexadecimal",
        ),
        (trusting("maintenance: {reason: memory}"), "spec.maintenance.until"),
        (trusting("maintenance: {until: 2h}"), "spec.maintenance.until"),
        (object("SSHHostRoll", "{hostSelector: {}}"), "set script, reboot or both"),
        (object("SSHHostRoll", "{reboot: true}"), "spec.hostSelector"),
        (object("SSHRemediationTemplate", "{template: {spec: {steps: [{action: Reboot, attempts: 0}]}}}"), "attempts"),
        (claim("claim0001", "Held"), ""),
        (claim("claim0002", "Held"), "claimed already"),
        (trusting("port: 22"), "a held claim cannot be removed"),
        (claim("claim0001", "Releasing"), ""),
        (claim("claim0001", "Held"), "cannot be undone"),
        (trusting("port: 22"), ""),
        (template("{}"), ""),
        (object("SSHMachineTemplate", "{updatePolicy: {inPlace: true}, template: {spec: {}}}"), ""),
        (template("{hostSelector: {matchLabels: {a: b}}}"), "create another SSHMachineTemplate"),
        (object("SSHMachine", "{providerID: 'ssh://a/b'}"), ""),
        (object("SSHMachine", "{providerID: 'ssh://a/c'}"), "cannot change"),
        (object("SSHCluster", "{virtualIP: {provider: Keepalived}}"), "spec.virtualIP"),
        (cluster("https://127.0.0.1"), "without a scheme"),
        (cluster("127.0.0.1"), ""),
        (cluster("127.0.0.2"), "cannot change"),
    ] {
        let output = management.try_apply(&format!("---\n{manifest}"));
        assert!(
            output.succeeded() == expected.is_empty() && output.stderr.contains(expected),
            "{manifest}\n{}",
            output.stderr
        );
    }
}
