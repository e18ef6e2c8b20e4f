use rudderpost_api::controlplane::PINNED_ADDRESSES;
use rudderpost_etcd::Member;

use super::*;

/// Machines m1 to m3 at 192.0.2.1 to 3, and members at `hosts`, of which `down` do not answer.
fn with_members(hosts: [u64; 3], down: &[u64]) -> Snapshot {
    let (mut snapshot, mut survey) = (running(), Survey::default());
    let endpoints = hosts.map(|host| format!("https://192.0.2.{host}:2379"));
    let external = json!({"endpoints": endpoints, "caFile": "/ca", "certFile": "/crt", "keyFile": "/key"});
    snapshot.edit().spec.kubeadm_config_spec = parse(json!({"clusterConfiguration": {"etcd": {"external": external}}}));
    let first = snapshot.machines.remove(0);
    for (number, host) in (1..).zip(hosts) {
        let mut observed = first.clone();
        let machine = Arc::make_mut(&mut observed.machine);
        let addresses = json!([{"type": "InternalIP", "address": format!("192.0.2.{number}")}]);
        machine.metadata.name = Some(format!("m{number}"));
        machine.spec.provider_id = parse(json!(format!("test://{number}")));
        machine.status = parse(json!({"nodeRef": {"name": format!("n{number}")}, "addresses": addresses}));
        snapshot.machines.push(observed);
        let (id, name) = (MemberId(host), format!("etcd{host}"));
        survey.members.push(Member { id, name, hosts: vec![format!("192.0.2.{host}")], is_learner: false });
        let answer = Ok(MemberStatus { id, revision: 1, has_quorum: down.len() < 2 });
        survey.answers.extend((!down.contains(&host)).then(|| (format!("m{host}"), answer)));
    }
    if down.len() == 3 {
        survey.members.clear();
    }
    snapshot.reading.as_mut().unwrap().survey = Ok(survey.into());
    snapshot
}

fn verdicts(snapshot: &Snapshot) -> [[bool; 3]; 2] {
    let mut roster = Roster::new(snapshot, minute(9));
    roster.machines.iter_mut().for_each(|machine| machine.are_pods_healthy = true);
    let may_go_down = [0, 1, 2].map(|index| roster.can_go_down(&roster.machines[index]).is_ok());
    [may_go_down, [0, 1, 2].map(|index| roster.can_remove(&roster.machines[index]).is_ok())]
}

#[test]
fn a_server_with_a_member_goes_down_only_while_the_others_keep_a_quorum_and_is_never_removed() {
    assert_eq!(verdicts(&with_members([1, 2, 3], &[])), [[true; 3], [false; 3]]);
    assert_eq!(verdicts(&with_members([1, 2, 3], &[3])), [[false, false, true], [false; 3]]);
    assert_eq!(verdicts(&with_members([1, 2, 3], &[1, 2, 3])), [[false; 3]; 2]);
    assert_eq!(verdicts(&with_members([1, 8, 9], &[9])), [[false, true, true]; 2]);
}

#[test]
fn members_on_servers_of_their_own_hold_nothing_up_and_are_reported_while_they_answer() {
    let reported = |snapshot: &Snapshot| {
        let mut planned = Plan::new(&*snapshot.control_plane);
        etcd_status::report(&mut planned, snapshot, &Roster::new(snapshot, minute(9)));
        planned.status().etcd.take().map(|etcd| etcd.failures_tolerated)
    };
    let (one_down, out_of_sight) = (with_members([7, 8, 9], &[9]), with_members([7, 8, 9], &[7, 8, 9]));
    assert_eq!([verdicts(&one_down), verdicts(&out_of_sight)], [[[true; 3]; 2]; 2]);
    assert_eq!([reported(&one_down), reported(&out_of_sight)], [Some(Some(0)), None]);
}

#[test]
fn a_machine_at_a_pinned_address_is_not_removed() {
    let mut snapshot = with_members([7, 8, 9], &[]);
    metadata::set_annotation(&mut snapshot.edit().metadata, PINNED_ADDRESSES, "192.0.2.1, 192.0.2.3");
    assert_eq!(verdicts(&snapshot), [[true; 3], [false, true, false]]);
}
