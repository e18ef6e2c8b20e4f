use rudderpost_ssh::transport::{Error, HostKey, fetch_host_key};

use super::*;

/// The test's deliberate failures would otherwise get its address shut out.
pub const SSHD: &str =
    "printf 'PerSourcePenalties no\\nPasswordAuthentication yes\\n' >/etc/ssh/sshd_config.d/0-test.conf
    ssh-keygen -q -t ecdsa -N '' -f /etc/ssh/ssh_host_ecdsa_key
    ssh-keygen -q -t rsa -b 2048 -N '' -f /etc/ssh/ssh_host_rsa_key
    systemctl restart ssh";

pub async fn refusal(target: &Target, credentials: &Credentials) -> Error {
    let inspect = async { Host::connect(target, credentials).await?.inspect(None).await };
    inspect.await.unwrap_err()
}

#[tokio::test]
async fn logs_in_only_to_a_pinned_key_and_becomes_root_through_sudo() {
    let lab = Lab::start(2);
    lab.ssh(1, SSHD);
    let (root, lab_key) = (target(&lab, 1), key(&lab.private_key()));

    assert_eq!(fetch_host_key(&root, &Default::default()).await.unwrap(), root.host_keys[0]);
    for kind in ["ecdsa", "rsa"] {
        let pin: HostKey = lab.ssh(1, &format!("cat /etc/ssh/ssh_host_{kind}_key.pub")).parse().unwrap();
        let mut host = Host::connect(&Target { host_keys: vec![pin], ..root.clone() }, &lab_key).await.unwrap();
        let facts = host.inspect(None).await.unwrap().facts;
        assert_eq!((facts.hostname.as_str(), facts.address), ("host1", Some(lab.address(1))));
    }
    let wrong_pin = Target { host_keys: target(&lab, 2).host_keys, user: "intruder".into(), ..root.clone() };
    let message = refusal(&wrong_pin, &lab_key).await.to_string();
    assert!([&root, &wrong_pin].iter().all(|target| message.contains(&target.host_keys[0].fingerprint())), "{message}");
    assert!(!lab.ssh(1, "journalctl -u ssh").contains("intruder"), "a login was tried before the key was checked");

    for options in ["-t ed25519", "-t ecdsa", "-t rsa -b 2048", "-t rsa -b 2048 -m PEM"] {
        let locked = key(&lab.ssh(1, &format!("rm -f k; ssh-keygen -q -a 1 {options} -N 'pass phrase' -f k; cat k")));
        assert!(matches!(refusal(&root, &locked).await, Error::InvalidCredentials(_)), "{options}");
        let unlocked = Credentials { passphrase: Some("pass phrase".into()), ..locked };
        assert!(matches!(refusal(&root, &unlocked).await, Error::AuthenticationFailed { .. }), "{options}");
        lab.ssh(1, "cat k.pub >>.ssh/authorized_keys");
        Host::connect(&root, &unlocked).await.unwrap();
    }

    // Were the password ever to reach a shell, it would leave a file.
    let password = "touch /tmp/password-ran";
    lab.ssh(1, &format!("useradd -m ops && echo 'ops:{password}' | chpasswd"));
    lab.put(1, "/etc/sudoers.d/ops", "ops ALL=(ALL) ALL\n");
    let ops = Target { user: "ops".into(), ..root.clone() };
    let with = |login: &str, sudo: Option<&str>| Credentials {
        password: Some(login.into()),
        sudo_password: sudo.map(Into::into),
        ..Default::default()
    };
    assert!(matches!(refusal(&ops, &with("wrong", None)).await, Error::AuthenticationFailed { .. }));
    for (sudo, cause) in [(None, "a password is required"), (Some("wrong"), "it refused the password")] {
        let error = refusal(&ops, &with(password, sudo)).await;
        assert!(matches!(error, Error::SudoFailed { .. }) && error.to_string().contains(cause), "{error}");
    }

    let mut host = Host::connect(&ops, &with(password, Some(password))).await.unwrap();
    let document = r#"runcmd: ['(id -un && echo "it''s") | tr a-z A-Z >/root/result']"#;
    assert_eq!(run(&mut host, "claim0001", document).await, Run::Succeeded);
    assert_eq!(lab.ssh(1, "cat /root/result"), "ROOT\nIT'S\n");
    lab.put(1, "/etc/sudoers.d/ops", "ops ALL=(ALL) NOPASSWD: ALL\n");
    host.clean("claim0001").await.unwrap();
    lab.ssh(1, "test ! -e /tmp/password-ran && test ! -e /var/lib/rudderpost");
}
