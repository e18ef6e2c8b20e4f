//! Hosts behind a bastion. Their second NIC is out of the test's own reach.

use std::io::Read;
use std::time::{Duration, Instant};

use rudderpost_ssh::transport::{Connection, Error, Payload, fetch_host_key};
use rudderpost_tests::{PATIENCE, System};

use super::access::{SSHD, refusal};
use super::*;

/// Makes a bastion that lets user `jump` forward, and run nothing.
pub const BASTION: &str = "useradd -m -s /bin/false jump && echo jump:jump-password | chpasswd
    install -D -o jump /root/.ssh/authorized_keys /home/jump/.ssh/authorized_keys";

fn behind(lab: &Lab, host: u32) -> Target {
    let bastion = Target { user: "jump".into(), ..target(lab, 1) };
    Target { address: lab.private_address(host), bastion: Some(bastion.into()), ..target(lab, host) }
}

fn with_bastion(host: &Target, change: impl FnOnce(&mut Target)) -> Target {
    let mut host = host.clone();
    change(host.bastion.as_mut().unwrap());
    host
}

async fn says(target: &Target, credentials: &Credentials, start: &str) -> Error {
    let error = refusal(target, credentials).await;
    assert!(error.to_string().starts_with(start), "{error}");
    error
}

fn tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

#[tokio::test]
async fn two_hosts_share_a_bastion_the_pinned_key_type_is_negotiated_and_pins_stay_per_host() {
    let lab = Lab::start_with(3, System::Debian13);
    lab.ssh(1, &format!("{BASTION}\necho '{} three.lab.invalid' >>/etc/hosts\n{SSHD}", lab.private_address(3)));
    lab.ssh(2, SSHD);
    let lab_key = key(&lab.private_key());
    let ecdsa = lab.ssh(2, "cat /etc/ssh/ssh_host_ecdsa_key.pub").parse().unwrap();
    let two = Target { host_keys: vec![ecdsa], ..behind(&lab, 2) };
    let three = Target { address: "three.lab.invalid".into(), ..behind(&lab, 3) };
    let over_ipv6 = with_bastion(&Target { address: lab.ipv6_address(3), ..three.clone() }, |bastion| {
        bastion.address = lab.ipv6_address(1);
    });
    for (host, name, address) in [
        (&two, "host2", lab.private_address(2)),
        (&three, "host3", lab.private_address(3)),
        (&over_ipv6, "host3", lab.ipv6_address(3)),
    ] {
        let facts = Host::connect(host, &lab_key).await.unwrap().inspect(None).await.unwrap().facts;
        assert_eq!((facts.hostname.as_str(), facts.address), (name, Some(address)));
    }
    let unpinned = Target { host_keys: Vec::new(), ..three.clone() };
    assert_eq!(fetch_host_key(&unpinned, &lab_key).await.unwrap(), three.host_keys[0]);

    let bastion = format!("the bastion {}:22", lab.address(1));
    for pin in [&three.host_keys, &target(&lab, 1).host_keys] {
        let host = Target { host_keys: pin.clone(), user: "intruder".into(), ..two.clone() };
        says(&host, &lab_key, &format!("{}:22 (behind {bastion}) presents", two.address)).await;
    }
    let wrong_pin = with_bastion(&two, |it| (it.host_keys, it.user) = (three.host_keys.clone(), "intruder".into()));
    says(&wrong_pin, &lab_key, &format!("{bastion} presents")).await;
    for server in [1, 2] {
        assert!(!lab.ssh(server, "journalctl -u ssh").contains("intruder"), "a login came before the key's check");
    }
    let closed = format!("cannot reach the bastion {}:2: connection refused", lab.address(1));
    says(&with_bastion(&two, |it| it.port = 2), &lab_key, &closed).await;
    let closed = format!("cannot reach {}:2 (behind {bastion}): the bastion cannot connect", two.address);
    says(&Target { port: 2, ..two.clone() }, &lab_key, &closed).await;

    // The host's password would do for the bastion too, were it sent there.
    lab.ssh(2, "useradd -m ops && echo ops:jump-password | chpasswd");
    let ops = Target { user: "ops".into(), ..two.clone() };
    let stranger = key(&lab.ssh(3, "ssh-keygen -q -t ed25519 -N '' -f k && cat k"));
    let password = Credentials { password: Some("jump-password".into()), secret: Some("login".into()), ..stranger };
    let error = says(&ops, &password, &format!("{bastion} refused the key of user jump")).await;
    assert!(error.to_string().contains("in Secret login"), "{error}");
    let own_password = Credentials { bastion_password: password.password.clone(), ..password.clone() };
    Host::connect(&ops, &own_password).await.unwrap();
    Host::connect(&ops, &Credentials { bastion_private_key: lab_key.private_key.clone(), ..password }).await.unwrap();

    // Three times what sshd's default MaxStartups lets in at once. They end at a closed port, to spare the host's own.
    let mut logins = tokio::task::JoinSet::new();
    for _ in 0..30 {
        let (host, lab_key) = (Target { port: 2, ..two.clone() }, lab_key.clone());
        logins.spawn(async move { Connection::open(&host, &lab_key).await.err().unwrap() });
    }
    for error in logins.join_all().await {
        assert!(error.to_string().contains("the bastion cannot connect to it"), "{error}");
    }

    lab.ssh(1, "echo 'AllowTcpForwarding no' >>/etc/ssh/sshd_config.d/0-test.conf && systemctl restart ssh");
    assert!(refusal(&two, &lab_key).await.to_string().contains("does not let this user forward"));
}

/// Bytes whose order matters, made without the work that would hide the tunnel's.
fn pattern(mebibytes: u64) -> Payload {
    let block: std::sync::Arc<[u8]> =
        (1..200_000).flat_map(|line| format!("{line}\n").into_bytes()).take(1 << 20).collect();
    (0..mebibytes).fold(Box::new(std::io::empty()), |all, _| Box::new(all.chain(std::io::Cursor::new(block.clone()))))
}

/// The processor time of this thread, on which the pump runs.
fn busy() -> Duration {
    let statistics = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
    let ticks = statistics.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    Duration::from_millis(10 * ticks.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

#[tokio::test]
async fn a_tunnel_carries_large_payloads_rests_while_it_waits_and_ends_with_its_connection() {
    let lab = Lab::start_with(2, System::Debian13);
    // New keys in mid-stream are where a session that never blocks is most easily stuck.
    lab.ssh(1, &format!("{BASTION}\necho 'RekeyLimit 16M' >/etc/ssh/sshd_config.d/0-test.conf; systemctl restart ssh"));
    let (host, lab_key) = (behind(&lab, 2), key(&lab.private_key()));
    let mut connection = Connection::open(&host, &lab_key).await.unwrap();

    let expected = lab.ssh(2, "seq 200000 | head -c 1M >block; for i in $(seq 200); do cat block; done | cksum");
    let began = Instant::now();
    let script = "head -c 900000 /dev/zero; cksum";
    let output = connection.run_as_root(script.into(), Some(pattern(200)), PATIENCE / 3).await.unwrap();
    eprintln!("200 MiB through the bastion took {:?}", began.elapsed());
    assert_eq!(String::from_utf8_lossy(&output[900_000..]), expected);

    // The host reads nothing for a second, with its window full.
    let before = busy();
    connection.run_as_root("sleep 1; wc -c".into(), Some(pattern(4)), PATIENCE).await.unwrap();
    assert!(busy() - before < Duration::from_millis(400), "the pump was busy for {:?}", busy() - before);

    assert_eq!(tasks(), 1);
    drop(connection);
    let is_alone = || !lab.try_console(1, "pgrep -u jump").succeeded();
    eventually("the tunnel to end", async || (tasks() == 0 && is_alone()).then_some(())).await;

    // A call that is cut off in mid-packet must let its thread go, or the test's runtime would never end.
    let mut connection = Connection::open(&host, &lab_key).await.unwrap();
    connection.run_as_root("true".into(), None, PATIENCE).await.unwrap();
    let mut idle = Connection::open(&host, &lab_key).await.unwrap();
    let stall = "head -c 1M >/dev/null; kill -STOP $PPID; cat";
    let error = connection.run_as_root(stall.into(), Some(pattern(50)), Duration::from_secs(1)).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }), "{error}");

    lab.power_off(1);
    lab.power_on(1);
    let error = idle.run_as_root("true".into(), None, PATIENCE).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot reach the bastion"), "{error}");
}
