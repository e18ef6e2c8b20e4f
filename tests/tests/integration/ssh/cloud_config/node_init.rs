use super::*;

const DOCUMENT: &str = "## template: jinja
#cloud-config
runcmd:
- echo {{ local_hostname }} {{ ds.meta_data.failure_domain }} | tee -a /root/runs
- until [ -e /root/go ]; do sleep 0.1; done
- test -e /root/fixed
";

#[tokio::test]
async fn node_init_asks_runs_once_outlives_its_command_and_keeps_off_a_claimed_host() {
    let lab = Lab::start(1);
    lab.put_rudderpost(1);
    lab.put(1, "/srv/data", DOCUMENT);
    let init = |flags: &str| lab.try_console(1, &format!("rudderpost node init --failure-domain rack1 {flags}"));
    let refusal = |flags: &str, cause: &str| {
        let said = init(flags).fails();
        assert!(said.contains(cause), "{flags} gave {said}");
    };

    let steps = "runcmd[0] (echo)\nruncmd[1] (until)\nruncmd[2] (test)\n";
    assert_eq!(init("--dry-run - </srv/data").ok(), steps);
    let as_nobody = |flags| lab.try_console(1, &format!("runuser -u nobody -- rudderpost node init /srv/data {flags}"));
    assert_eq!(as_nobody("--dry-run").ok(), steps);
    assert!(as_nobody("--yes").fails().contains("needs root"));
    refusal("/srv/data", "Pass --yes");
    refusal("/etc/hostname --yes", "/etc/hostname is refused, and nothing has run");
    let mut host = connect(&lab, 1).await;
    host.mark("default", &claim("claim0001")).await.unwrap();
    refusal("/srv/data --yes --again", "claimed by Machine default/m");
    host.clean("claim0001").await.unwrap();
    lab.console(1, "test ! -e /root/runs && test ! -e /var/lib/rudderpost");

    lab.console(
        1,
        "rudderpost node init --failure-domain rack1 /srv/data --yes >/root/out 2>&1 &
        until grep -q 'host1 rack1' /root/out; do kill -0 $! || exit; sleep 0.1; done; kill $!",
    );
    refusal("/srv/data --yes --again --instance-id other", "another cloud-config is at step");
    let mut follower = lab.command(["console", "1", "rudderpost node init --failure-domain rack1 /srv/data"]).spawn();
    follower.wait_for_output("host1 rack1");
    lab.console(1, "touch /root/go");
    assert!(follower.wait().fails().contains("step runcmd[2] (test) failed with exit code 1"));

    lab.console(1, "touch /root/fixed");
    refusal("/srv/data --yes", "the last run failed at step runcmd[2] (test)");
    assert!(init("/srv/data --yes --again").ok().contains("host1 rack1\n"));
    assert_eq!(init("/srv/data --yes").ok(), "");
    assert_eq!(lab.console(1, "cat /root/runs"), "host1 rack1\n".repeat(2));
}
