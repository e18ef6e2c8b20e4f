use std::sync::atomic::{AtomicUsize, Ordering};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rudderpost_api::core::Machine;
use serde_json::json;

use super::*;
use crate::cache::{dynamic, typed};

fn resource() -> ApiResource {
    ApiResource::erase::<Machine>(&())
}

fn object(name: &str, uid: &str, version: u64) -> DynamicObject {
    let metadata = json!({"namespace": "ns", "name": name, "uid": uid, "resourceVersion": version.to_string()});
    serde_json::from_value(json!({"metadata": metadata, "spec": {"clusterName": "c"}})).unwrap()
}

fn list(state: &mut State, objects: impl IntoIterator<Item = DynamicObject>) {
    state.watched(Event::Init, &resource());
    objects.into_iter().for_each(|object| state.watched(Event::InitApply(object), &resource()));
    state.watched(Event::InitDone, &resource());
}

fn listed(objects: impl IntoIterator<Item = DynamicObject>) -> State {
    let mut state = State::new(dynamic);
    list(&mut state, objects);
    state
}

fn cluster() -> Interest {
    Interest::Indexed(Key::new("ns", "c"))
}

fn versions(state: &mut State) -> Vec<u64> {
    state.peek(&cluster()).iter().map(|object| version_of(object.metadata())).collect()
}

fn counting_waker() -> (Waker, impl Fn() -> usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let waker = Waker::new(move || _ = counter.fetch_add(1, Ordering::SeqCst));
    (waker, move || count.load(Ordering::SeqCst))
}

#[test]
fn gives_no_answer_before_the_first_list_and_wakes_those_who_asked() {
    let (mut state, (waker, wakes)) = (State::new(dynamic), counting_waker());
    assert!(state.read(cluster(), &waker).is_none());
    list(&mut state, []);
    assert_eq!(wakes(), 1);
    assert!(state.read(cluster(), &waker).is_some_and(|found| found.is_empty()));
}

#[test]
fn wakes_a_reader_once_and_only_for_what_it_read() {
    let (mut state, (waker, wakes)) = (listed([]), counting_waker());
    state.read(Interest::Object(Key::new("ns", "absent")), &waker);
    state.watched(Event::Apply(object("other", "1", 1)), &resource());
    assert_eq!(wakes(), 0);
    state.watched(Event::Apply(object("absent", "2", 2)), &resource());
    state.watched(Event::Apply(object("absent", "2", 3)), &resource());
    assert_eq!(wakes(), 1);
}

#[test]
fn a_late_reply_does_not_bring_back_what_the_watch_saw_deleted() {
    let mut state = listed([]);
    state.watched(Event::Apply(object("a", "1", 5)), &resource());
    state.watched(Event::Delete(object("a", "1", 6)), &resource());
    state.replied(object("a", "1", 5), &resource());
    assert!(versions(&mut state).is_empty());
}

#[test]
fn a_new_list_drops_what_is_gone_but_not_what_was_created_meanwhile() {
    let mut state = listed([object("old", "1", 1)]);
    state.watched(Event::Init, &resource());
    state.replied(object("new", "2", 9), &resource());
    state.watched(Event::InitDone, &resource());
    assert_eq!(versions(&mut state), [9]);
}

#[test]
fn follows_a_restored_server_back_to_older_versions() {
    let mut state = listed([object("a", "1", 900)]);
    list(&mut state, [object("a", "1", 7)]);
    state.replied(object("b", "2", 8), &resource());
    assert_eq!(versions(&mut state), [7, 8]);
}

#[test]
fn an_object_that_does_not_fit_its_type_is_an_error_and_not_absent() {
    let mut state = State::new(typed::<Machine>);
    list(&mut state, [object("broken", "1", 1)]);
    let error = state.peek(&cluster()).remove(0).into_typed::<Machine>().unwrap_err();
    assert!(error.to_string().starts_with("Machine broken cannot be read"), "{error}");
}

#[test]
fn shows_every_own_write_however_far_the_watch_lags() {
    for seed in 0..200 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut state, mut server) = (listed([]), BTreeMap::<String, DynamicObject>::new());
        let mut backlog = std::collections::VecDeque::new();
        for version in 1..60 {
            let name = format!("m{}", random.random_range(0..3));
            let uid = server.get(&name).map_or(version.to_string(), |known| uid_of(&known.metadata).to_owned());
            let written = object(&name, &uid, version);
            if server.contains_key(&name) && random.random_bool(0.4) {
                server.remove(&name);
                state.replied_gone(&Key::new("ns", &name), &uid);
                backlog.push_back(Event::Delete(written));
            } else {
                server.insert(name, written.clone());
                state.replied(written.clone(), &resource());
                backlog.push_back(Event::Apply(written));
            }
            let truth: Vec<u64> = server.values().map(|object| version_of(&object.metadata)).collect();
            assert_eq!(versions(&mut state), truth, "seed {seed}");
            while random.random_bool(0.4)
                && let Some(event) = backlog.pop_front()
            {
                state.watched(event, &resource());
                assert_eq!(versions(&mut state), truth, "seed {seed}");
            }
        }
    }
}

#[test]
fn only_an_unread_object_is_packed_and_it_comes_back_the_same() {
    let mut machine = object("m", "1", 1);
    machine.data["spec"]["infrastructureRef"] = json!({"apiGroup": "a", "kind": "B", "name": "c"});
    machine.data["spec"]["bootstrap"] = json!({"dataSecretName": "d"});
    let mut state = State::new(typed::<Machine>);
    list(&mut state, [machine.clone()]);
    let read = |state: &mut State| state.peek(&cluster()).remove(0).into_typed::<Machine>().unwrap();
    let first = read(&mut state);
    for _ in 0..3 {
        state.pack_unused();
        assert!(Arc::ptr_eq(&first, &read(&mut state)));
    }
    let (waker, wakes) = counting_waker();
    state.read(cluster(), &waker);
    (0..2).for_each(|_| state.pack_unused());
    assert_eq!((Arc::strong_count(&first), state.all().count(), wakes()), (1, 1, 0));
    list(&mut state, [machine]);
    let second = read(&mut state);
    assert!(first == second && Arc::ptr_eq(&second, &read(&mut state)));

    (0..2).for_each(|_| state.pack_unused());
    state.replied_gone(&Key::new("ns", "m"), "1");
    assert_eq!(state.all().count(), 0);
}
