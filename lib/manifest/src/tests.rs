use serde_json::{Value, json};

use crate::*;

fn read(text: &str) -> Value {
    documents(text).remove(0).unwrap().to_json()
}

fn error(text: &str) -> String {
    documents(text).into_iter().find_map(Result::err).unwrap().to_string()
}

#[test]
fn a_number_too_large_for_kubectl_is_text() {
    assert_eq!(
        read("[52e1907, 52e1, 1e400, 0x1F, 0o17, 017, 019, 1_000, 3.0, .5, 1:30, 2001-01-02]"),
        json!(["52e1907", 520, "1e400", 31, 15, 15, 19, 1000, 3, 0.5, "1:30", "2001-01-02"])
    );
}

#[test]
fn keys_and_merges_follow_the_dialect() {
    let text = "{on: 1, 0x10: 2, a: 3, <<: [{a: 4, b: 5}, {b: 6, c: 7}], c: 8}";
    assert_eq!(read(text), json!({"true": 1, "16": 2, "a": 4, "b": 5, "c": 8}));
    let mut ansible = documents_within(text, Dialect::Ansible, &mut Budget::default()).remove(0).unwrap();
    assert!(ansible.drop_duplicate_keys().is_empty());
    assert_eq!(ansible.to_json(), json!({"on": 1, "0x10": 2, "a": 3, "b": 5, "c": 8}));
}

#[test]
fn a_backslash_before_an_apostrophe_is_an_escape_only_in_double_quotes() {
    assert_eq!(read(r#"["a\'b\\'c\'", 'd\', e\'f]"#), json!([r"a'b\'c'", r"d\", r"e\'f"]));
}

#[test]
fn what_the_parser_cannot_read_is_an_error_with_its_line() {
    assert!(error("a: 1\nb: [!x, y]").starts_with("line 2: not valid YAML; put a value that starts with !"));
    assert!(error("a: 1\n---\nb: 2\nc: \u{7}").starts_with("line 4: not valid YAML: control characters"));
    assert!(error("a:\n\tb: 1").ends_with("a tab; indent with spaces") && error("```\na: 1").contains("Markdown"));
    assert!(error("a: \"\\").contains("not valid YAML"));
    assert!(error("  a: 1\nb: 2").starts_with("line 2: not valid YAML"));
    assert_eq!(read("a: |\n  no line break"), json!({"a": "no line break\n"}));
}

#[test]
fn json_keeps_its_lines_and_its_surrogate_pairs() {
    let second = documents("{}\n{\n\"a\": \"\\ud83d\\ude00\",\n\"b\": [\n1]}").remove(1).unwrap();
    assert_eq!((second.to_json()["a"].as_str(), second.line_of(&Path::parse("b[0]"))), (Some("😀"), 5));
    assert!(error(&format!("{{\"a\": {}{}}}", "[".repeat(100), "]".repeat(100))).contains("96 levels"));
}

#[test]
fn json_may_come_before_yaml_and_a_comment_may_touch_a_separator() {
    let all = documents("{\"a\": \"\\ud83d\\ude00\"}\n---#c\n{!!merge <<: {b: 1}}\n");
    assert_eq!(
        all.into_iter().map(|it| it.unwrap().to_json()).collect::<Vec<_>>(),
        [json!({"a": "😀"}), json!({"b": 1})]
    );
}

#[test]
fn the_items_of_a_typed_list_get_its_kind() {
    let list = documents("{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}]}").remove(0).unwrap();
    assert_eq!(list.into_objects()[0].to_json(), json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}));
}

#[test]
fn output_holds_no_raw_control_character() {
    let value = json!({"a\u{1b}": "\u{9b}2J\u{7f}\u{2028}", "b": "one\ntwo\n", "c": "10.0.0.1", "d": "1:30"});
    let yaml = to_yaml(&value).unwrap();
    assert_eq!(yaml, "\"a\\e\": \"\\x9B2J\\x7F\\L\"\nb: |\n  one\n  two\nc: 10.0.0.1\nd: \"1:30\"\n");
    let json = to_json_text(&value).unwrap();
    assert!(!json.contains(|c| c != '\n' && needs_escape(c)));
    assert_eq!([read(&yaml), read(&json)], [value.clone(), value]);
}
