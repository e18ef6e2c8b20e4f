use super::*;

const TOKEN: &str = "abcdef.0123456789abcdef";

#[tokio::test]
async fn a_run_happens_once_keeps_its_secrets_and_says_how_it_ended() {
    let lab = Lab::start(1);
    let mut host = connect(&lab, 1).await;
    assert!(start(&mut host, "claim0001", "runcmd: ['touch /root/unmarked']").await.is_err());

    let content = format!("$(reboot) `x` '\" \\ é\r\n\0{}", "0123456789".repeat(80_000));
    let document = format!(
        r#"
write_files: [{{path: "/opt/a b/it's", owner: "daemon:adm", permissions: "0440", content: {}}}]
runcmd:
- echo ran >>/root/count; echo Using token {TOKEN}
- until [ -e /root/go ]; do sleep 0.1; done
- echo later >>/root/count; sh -c 'echo boom >&2; exit 7'
- echo never >>/root/count
"#,
        serde_json::json!(content)
    );
    host.mark("default", &claim("claim0001")).await.unwrap();
    start(&mut host, "claim0001", &document).await.unwrap();
    drop(host);

    let mut host = connect(&lab, 1).await;
    let waiting = Marker::Ours(Run::Running { step: "runcmd[1] (until)".into() });
    eventually("the second step", async || (marker(&mut host, "claim0001").await == waiting).then_some(())).await;
    start(&mut host, "claim0001", &document).await.unwrap();
    let first = host.read_log("claim0001", 0).await.unwrap();
    assert!(first.text.contains("Using token [redacted]\n") && !first.ended, "{first:?}");
    let exposed =
        lab.ssh(1, "ps -eww -o args; journalctl; grep -r '' /run/rudderpost /var/lib/rudderpost/runs/*/journal");
    assert!(!exposed.contains(TOKEN) && !exposed.contains("_rp_"), "{exposed}");
    let readable = "find /var/lib/rudderpost /run/rudderpost -path '*/baseline/*' -prune -o -perm /077 -print";
    assert_eq!(lab.ssh(1, readable), "");

    lab.ssh(1, "touch /root/go");
    let Run::Failed { step, exit_code } = outcome(&mut host, "claim0001").await else { panic!("no failure") };
    assert_eq!((step.as_str(), exit_code), ("runcmd[2] (echo)", 7));
    let log_tail = host.log_tail(Some("claim0001"), "bootstrap").await.unwrap();
    assert!(log_tail.ends_with("\nboom") && !log_tail.contains(TOKEN), "{log_tail}");
    let rest = host.read_log("claim0001", first.next_offset).await.unwrap();
    assert_eq!((rest.text.as_str(), rest.ended), ("==> runcmd[2] (echo)\nboom\n", true));

    start(&mut host, "claim0001", &document).await.unwrap();
    assert_eq!(lab.ssh(1, "cat /root/count; test ! -e /root/unmarked"), "ran\nlater\n");
    assert!(lab.ssh(1, r#"cat "/opt/a b/it's""#) == content, "the file differs");
    assert_eq!(lab.ssh(1, r#"stat -c '%U:%G %a' "/opt/a b/it's""#), "daemon:adm 440\n");
}

#[tokio::test]
async fn a_run_that_is_stopped_or_loses_power_is_interrupted_and_never_resumed() {
    let lab = Lab::start(1);
    let document = "runcmd: ['echo ran >>/root/count; sleep 600']";
    let mut host = connect(&lab, 1).await;
    for (claim_id, rebooted, count) in [("claim0001", false, "ran\n"), ("claim0002", true, "ran\nran\n")] {
        host.mark("default", &claim(claim_id)).await.unwrap();
        start(&mut host, claim_id, document).await.unwrap();
        lab.ssh(1, "until pgrep -fx 'sleep 600'; do sleep 0.1; done");
        if rebooted {
            lab.power_off(1);
            lab.power_on(1);
            host = connect(&lab, 1).await;
        } else {
            lab.ssh(1, "systemctl stop rudderpost-bootstrap");
        }
        start(&mut host, claim_id, document).await.unwrap();
        assert_eq!(outcome(&mut host, claim_id).await, Run::Interrupted { step: "runcmd[0] (echo)".into(), rebooted });
        assert_eq!(lab.ssh(1, "cat /root/count"), count);
        host.clean(claim_id).await.unwrap();
    }
}
