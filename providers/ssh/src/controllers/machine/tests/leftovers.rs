use super::*;
use rudderpost_api::annotations::ORIGINAL_UID;

#[test]
fn a_host_with_leftovers_goes_to_their_cluster_first_and_to_another_only_once_they_are_accepted() {
    for number in 1..=3 {
        let own = retained(host(number), Some("uid-of-c"));
        assert_eq!(step(&choosing("lb", [host(4), own, host(5)])), format!("choose h{number}"));
    }
    for (owner, accepted, expected) in [
        (Some("uid-of-a-namesake"), None, reasons::HOLDS_LEFTOVERS),
        (None, None, reasons::HOLDS_LEFTOVERS),
        (None, Some("earlier00"), reasons::HOLDS_LEFTOVERS),
        (None, Some("earlier01"), "choose h1"),
        (None, Some("Always"), "choose h1"),
    ] {
        let host = edit(retained(host(1), owner), |host| host.spec.accept_leftovers = accepted.map(Into::into));
        for endpoint in ["lb", "192.0.2.1"] {
            assert_eq!(step(&control_plane(choosing(endpoint, [host.clone()]))), expected, "{owner:?} {accepted:?}");
        }
    }
    let mut snapshot = choosing("lb", [retained(host(1), Some("uid-before-a-move"))]);
    assert!(message(&snapshot).contains("volume data in /srv/data"), "{}", message(&snapshot));
    let moved = |it: &mut Cluster| metadata::set_annotation(&mut it.metadata, ORIGINAL_UID, "uid-before-a-move");
    snapshot.cluster = Some(edit(cluster("lb"), moved));
    assert_eq!(step(&snapshot), "choose h1");
}

#[test]
fn leftovers_that_the_status_does_not_show_yet_stop_the_claim_and_the_marker() {
    let mut snapshot = holding(false, Marker::Clean);
    snapshot.reading.as_mut().unwrap().result.as_mut().unwrap().leftovers = Some(leftovers(None));
    assert_eq!(step(&snapshot), "set Releasing");
    assert_eq!(step(&Snapshot { host: Some(host(1)), ..snapshot }), reasons::CLAIMING_HOST);
}
