use secrecy::ExposeSecret;

use super::*;
use crate::destination::{Destination, Jump};
use crate::enrolment::{GROUP_LABEL, Request};

const INI: &str = include_str!("sample.ini");
const YAML: &str = include_str!("sample.yaml");

const HOSTS: [&str; 5] = [
    "cp-1 ops@192.0.2.11 via jump@gate:2200 role=control-plane disk=ssd in rack1 at 198.51.100.11 sudo it's #1",
    "node01 ops@node01:2222 via jump@gate:2200 role=worker in rack1 sudo it's #1",
    "node03 ops@node03:2222 via jump@gate:2200 role=worker in rack1 sudo it's #1",
    "gpu-a admin@gpu-a via jump@gate:2200 role=worker in rack2 sudo it's #1",
    "gpu-b admin@2001:db8::b via jump@gate:2200 role=worker in basement password two words sudo it's #1",
];

fn parse(text: &str) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    inventory.parse(&Input { name: "hosts".into(), text: text.into() }).map(|()| inventory)
}

fn summary(request: &Request) -> String {
    let login = |it: &Destination| it.user.iter().map(|user| format!("{user}@")).collect::<String>() + &it.to_string();
    let mut words = vec![request.inventory_name.clone().unwrap(), login(&request.destination)];
    if let Some(Jump::Via(bastion)) = &request.destination.jump {
        words.push(format!("via {}", login(bastion)));
    }
    let labels = request.labels.iter().rev().filter(|(key, _)| !key.starts_with(GROUP_LABEL));
    words.extend(labels.map(|(key, value)| format!("{key}={value}")));
    words.extend(request.failure_domain.iter().map(|domain| format!("in {domain}")));
    words.extend(request.node_address.map(|address| format!("at {address}")));
    words.extend(request.password.iter().map(|it| format!("password {}", it.expose_secret())));
    words.extend(request.sudo_password.iter().map(|it| format!("sudo {}", it.expose_secret())));
    words.join(" ")
}

fn select(inventory: &Inventory, selection: &Selection, flags: &Request) -> Result<Vec<String>> {
    Ok(requests(inventory, selection, flags)?.0.iter().map(summary).collect())
}

fn hosts(text: &str) -> Result<Vec<String>> {
    select(&parse(text)?, &Selection::default(), &Request::default())
}

fn racks() -> Selection {
    Selection { failure_domain_groups: vec!["rack*".into()], ..Default::default() }
}

#[test]
fn both_formats_give_the_same_hosts_however_they_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("hosts");
    for text in [INI, YAML] {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")), text.replace('\n', "  \n\n")];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            std::fs::write(&file, bytes).unwrap();
            let inventory = Inventory::read(std::slice::from_ref(&file), &Ui::default()).unwrap();
            assert_eq!(select(&inventory, &racks(), &Request::default()).unwrap(), HOSTS);
        }
    }
}

#[test]
fn groups_become_labels_and_hosts_without_a_role_are_left_out_unless_named() {
    let inventory = parse(INI).unwrap();
    let (hosts, left_out) = requests(&inventory, &Selection::default(), &Request::default()).unwrap();
    let groups: Vec<_> = hosts[3].labels.keys().filter_map(|key| key.strip_prefix(GROUP_LABEL)).collect();
    assert_eq!(groups, ["gpu", "k8s_cluster", "kube_node", "rack2"]);
    assert!(matches!(&left_out[..], [local, db] if local.contains("localhost, which is not") && db.contains("db1")));

    let limit = |names: &[&str]| Selection { limit: names.iter().map(|name| (*name).into()).collect(), ..racks() };
    let chosen = select(&inventory, &limit(&["db?", "kube_control_plane"]), &Request::default()).unwrap();
    assert_eq!(chosen, [HOSTS[0], "db1 nobody@db1 via jump@gate:2200 sudo it's #1"]);
    assert!(select(&inventory, &limit(&["typo"]), &Request::default()).is_err());
}

#[test]
fn kubesprays_bastion_is_the_way_to_the_others() {
    let text = "bastion ansible_host=192.0.2.1 ansible_user=jump\n[kube-master]\nm\n[kube-node]\nm\n[bastion]\nbastion";
    assert_eq!(hosts(text).unwrap(), ["m m via jump@192.0.2.1 role=control-plane"]);
}

#[test]
fn a_child_beats_its_parent_and_among_equals_priority_and_then_the_later_name() {
    let user = |more: &str| {
        let text = "[b]\nh\n[a]\nh\n[z:children]\na\nb\n[z:vars]\nansible_user=z\n[a:vars]\nansible_user=a\n";
        hosts(&format!("{text}{more}")).unwrap().concat()
    };
    assert_eq!(user(""), "h a@h");
    assert_eq!(user("[b:vars]\nansible_user=b"), "h b@h");
    assert_eq!(user("ansible_group_priority=2\n[b:vars]\nansible_user=b"), "h a@h");
    assert_eq!(user("[b]\nh ansible_user=own"), "h own@h");
}

#[test]
fn variable_files_beat_the_inventorys_groups_and_hosts() {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("hosts", "[g]\none\ntwo ansible_user=own\nthree ansible_user=own\n[g:vars]\nansible_user=inline"),
        ("group_vars/all/10.yml", "ansible_user: first\nansible_port: 2222\nunused: '{{ x }}'"),
        ("group_vars/all/20.yml", "ansible_user: second"),
        ("group_vars/all/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n6162"),
        ("host_vars/three.yaml", "ansible_user: file"),
    ] {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let inventory = Inventory::read(&[folder.path().join("hosts")], &Ui::default()).unwrap();
    let hosts = select(&inventory, &Selection::default(), &Request::default()).unwrap();
    assert_eq!(hosts, ["one second@one:2222", "two own@two:2222", "three file@three:2222"]);
}

#[test]
fn a_password_is_text_whatever_it_looks_like() {
    for password in ["{abc}", "007", "a=b;c", "a#b", "[x]", "true"] {
        for text in [format!("h ansible_password='{password}'"), format!("h\n[all:vars]\nansible_password={password}")]
        {
            assert_eq!(hosts(&text).unwrap(), [format!("h h password {password}")]);
        }
    }
    assert_eq!(hosts("h\n[all:vars]\nansible_password=12#34").unwrap(), ["h h password 12"], "as in Ansible");
}

#[test]
fn ranges_pad_stride_and_multiply() {
    for (text, names, port) in [
        ("n[08:10]", "n08 n09 n10", None),
        ("n[:4:2].lan:22", "n0.lan n2.lan n4.lan", Some("22")),
        ("[a:e:4][9:10]", "a9 a10 e9 e10", None),
        ("2001:db8::[1:2]", "2001:db8::1 2001:db8::2", None),
        ("[2001:db8::1]:22", "2001:db8::1", Some("22")),
    ] {
        assert_eq!(pattern::expand(text).map(|(names, port)| (names.join(" "), port)), Ok((names.into(), port)));
    }
}

#[test]
fn what_only_ansible_can_evaluate_matters_only_if_no_flag_replaces_it() {
    let text = "all:\n  hosts:\n    h:\n      ansible_password: !unsafe '{{x'\n      ansible_become_password: !vault |\n        $ANSIBLE_VAULT;1.1;AES256\n        6162\n";
    let error = hosts(text).unwrap_err().to_string();
    assert!(
        error.starts_with("hosts:5: ansible_become_password is encrypted") && error.contains("--sudo-password-file")
    );
    let flags = Request { sudo_password: Some("given".into()), ..Default::default() };
    assert_eq!(select(&parse(text).unwrap(), &Selection::default(), &flags).unwrap(), ["h h password {{x sudo given"]);
}

#[test]
fn a_mistake_is_reported_with_its_line_and_without_any_password() {
    for (text, expected) in [
        ("[a]\nh ansible_password=two hunter2", "2: word 3 is not NAME=VALUE"),
        ("[a]\nh ansible_password='hunter2", "2: a quote is not closed"),
        ("[a]\nansible_password=hunter2", "2: a host's name must come first"),
        ("[a]\nh\u{a0}ansible_password=hunter2", "2: the line has a no-break space"),
        ("h\n[my group]", "2: write a section as"),
        ("h\n[a", "2: the brackets do not pair up"),
        ("[a]\nh\n[a:var]", "3: a section ends with :vars"),
        ("[a]\nh\n[b:vars]\nx=1", "3: there is no group b"),
        ("[a:children]\nb\n[b:children]\na", "2: group b is among its own children"),
        ("\nn[01:100]", "2: the range [01:100] must have as many digits"),
        ("n[3:1]", "1: the range [3:1] runs backwards"),
        ("n[1:3:0]", "1: the range [1:3:0] needs a stride"),
        ("n[1:99999999999]", "1: the ranges make more hosts than the limit"),
        ("a[1:3000]\nb[1:3000]", "2: this exceeds the limit of 5000 hosts"),
        ("h ansible_port=ssh", "1: ansible_port of h: the port must be"),
        ("h\n[all:vars]\nansible_user=ops # all of us", "3: ansible_user of h: a user's name has no spaces"),
        ("h\n[all:vars]\nansible_host={{ inventory_hostname }}.lan", "3: ansible_host is a Jinja template"),
        ("h rudderpost_rol=worker", "1: rudderpost_rol is not a known variable"),
        ("h Ansible_Port=2222", "1: write Ansible_Port in lower case"),
        ("h ip=eth1", "1: ip of h: it must be an IP address"),
        ("all:\n  hosts:\n    - h", "2: hosts must be a mapping"),
        ("all:\n  host:\n    h:", "2: group all has host;"),
        ("a:\n  hosts: h\na:\n  hosts: i", "3: a is given twice"),
        ("all:\n  hosts:\n    h:\n     ansible_password: 'hunter2", "4: not valid YAML"),
        ("plugin: aws_ec2", "1: only Ansible can read"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162", "1: only Ansible can read"),
    ] {
        let error = hosts(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("hosts:{expected}")) && !error.contains("hunter2"), "{text}\n{error}");
    }
}

#[test]
fn only_known_or_named_groups_give_roles() {
    let roles = |groups: [&str; 2], selection: &Selection| {
        let text = format!("[{}]\na\n[{}]\nb\n", groups[0], groups[1]);
        let mut inventory = Inventory::default();
        inventory.parse(&Input { name: "hosts".into(), text }).unwrap();
        let (found, _) = requests(&inventory, selection, &Request::default()).unwrap();
        found.iter().map(|it| it.labels.get("role").map_or("none", String::as_str)).collect::<Vec<_>>().join(" ")
    };
    for groups in
        [["server", "agent"], ["rke2_servers", "rke2_agents"], ["masters", "workers"], ["k8s-master", "k8s_nodes"]]
    {
        assert_eq!(roles(groups, &Selection::default()), "control-plane worker", "{groups:?}");
    }
    for groups in [["servers", "databases"], ["heads", "nodes"]] {
        assert_eq!(roles(groups, &Selection::default()), "none none", "{groups:?}");
    }
    let named = Selection {
        control_plane_groups: vec!["head*".into()],
        worker_groups: vec!["masters".into()],
        ..Default::default()
    };
    assert_eq!(roles(["heads", "masters"], &named), "control-plane worker");
}
