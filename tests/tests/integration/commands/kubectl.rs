//! The reader and the writer of manifests, held against real kubectl with seeded random input.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rudderpost_tests::{Run, tool};
use serde_json::{Value, json};

const NUMBER_PARTS: [&str; 26] = [
    "0",
    "1",
    "7",
    "9",
    "52",
    "1907",
    "308",
    "00",
    "e",
    "E",
    ".",
    "_",
    "-",
    "+",
    "0x",
    "0o",
    "0b",
    "0X",
    "f",
    ":",
    "5e-7",
    "9223372036854775807",
    "18446744073709551615",
    "2001-12-14",
    "inf",
    "1000000",
];
const WORDS: [&str; 16] =
    ["y", "N", "yes", "No", "yEs", "on", "OFF", "true", "False", "tRue", "null", "NULL", "~", "nil", "=", "<<"];
const TEXT_PARTS: [&str; 40] = [
    "a", "b c", " ", "  ", "\n", "\n\n", "\t", "\r", "\r\n", "#", " #", ": ", ":", "- ", "---", "...", "'", "\"", "\\",
    "{", "]", ",", "&", "*", "!", "|", ">", "%", "@", "?", "${X}", "é", "😀", "\u{85}", "\u{a0}", "\u{2028}",
    "\u{feff}", "\u{1b}", "\u{7f}", "\0",
];

fn joined(random: &mut StdRng, parts: &[&str]) -> String {
    (0..random.random_range(1..5)).map(|_| *parts.choose(random).unwrap()).collect()
}

fn word(random: &mut StdRng) -> String {
    if random.random_bool(0.15) { WORDS.choose(random).unwrap().to_string() } else { joined(random, &NUMBER_PARTS) }
}

/// The `spec` of each document, or kubectl's error.
fn by_kubectl(text: &str) -> Result<Vec<Value>, String> {
    let kubectl = Run::new(tool("kubectl"), ["annotate", "--local", "-f", "-", "-o", "json", "a=b"]);
    let output = kubectl.env("KUBECONFIG", "/dev/null").stdin(text).run();
    let objects = serde_json::Deserializer::from_str(&output.stdout).into_iter::<Value>();
    if output.succeeded() {
        Ok(objects.map(|object| object.unwrap()["spec"].take()).collect())
    } else {
        Err(output.stderr)
    }
}

fn by_us(text: &str) -> Result<Vec<Value>, String> {
    let documents = rudderpost_manifest::documents(text).into_iter();
    documents.map(|it| it.map(|node| node.to_json()["spec"].take()).map_err(|error| error.to_string())).collect()
}

fn document(spec: &str) -> String {
    format!("---\napiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec:\n{spec}\n")
}

/// kubectl prints a number beyond 64 bits without an exponent.
fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.as_i64().is_none() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
        }
        _ => one == other,
    }
}

/// All that we read must be read alike by kubectl. Of what we refuse, each run of kubectl can confirm only one.
fn assert_read_alike(specs: impl Iterator<Item = String>) {
    let (read, refused): (Vec<_>, Vec<_>) = specs.map(|spec| document(&spec)).partition(|text| by_us(text).is_ok());
    assert!(read.len() > 1000);
    let theirs = by_kubectl(&read.concat()).unwrap_or_else(|error| {
        let first =
            read.partition_point(|text| by_kubectl(&read[..=read.element_offset(text).unwrap()].concat()).is_ok());
        panic!("kubectl refuses {:?}: {error}", read[first])
    });
    assert_eq!(theirs.len(), read.len());
    for (text, theirs) in read.iter().zip(theirs) {
        let ours = by_us(text).unwrap().remove(0);
        assert!(same(&ours, &theirs), "{text:?}: we read {ours}, and kubectl {theirs}");
    }
    for text in refused.iter().take(25) {
        assert!(by_kubectl(text).is_err(), "{text:?}: only we refuse it: {:?}", by_us(text));
    }
}

#[test]
fn unquoted_values_and_keys_mean_what_they_mean_to_kubectl() {
    let mut random = StdRng::seed_from_u64(1);
    assert_read_alike((0..4000).map(|round| match round % 4 {
        0 => format!("  {}: a", word(&mut random)),
        _ => format!("  a: {}", word(&mut random)),
    }));
}

#[test]
fn quotes_blocks_anchors_and_merges_mean_what_they_mean_to_kubectl() {
    let mut random = StdRng::seed_from_u64(2);
    let parts = [
        "a", "b c", " ", "\n    ", "\n\n    ", "\n      ", "\t", " #", "#", "''", r"\'", r"\n", r"\\", r"\x41", "é",
        "-", ",",
    ];
    assert_read_alike((0..3000).map(|_| {
        let (text, key) = (joined(&mut random, &parts), *["x", "y", "z"].choose(&mut random).unwrap());
        let block = ["|", "|-", "|+", ">", ">-", ">+", "|2"].choose(&mut random).unwrap();
        match random.random_range(0..8) {
            0 => format!("  a: {text}"),
            1 => format!("  a: '{text}'"),
            2 => format!("  a: \"{text}\""),
            3 => format!("  a: [{text}]"),
            4 => format!("  a: {} {}", ["!!str", "!x", "!", "!!int", "!!float"].choose(&mut random).unwrap(), random.random_range(0..9)),
            5 => format!("  a: &a {{x: 1, y: 2}}\n  b: {{{key}: 3, <<: [*a, {{y: 4, z: 5}}], z: 6, {key}: 7}}\n  c: {{{key}: 8, <<: *a}}"),
            _ => format!("  a: {block}\n    {text}"),
        }
    }));
}

#[test]
fn kubectl_reads_back_what_we_print() {
    let mut random = StdRng::seed_from_u64(3);
    let mut text = || if random.random_bool(0.3) { word(&mut random) } else { joined(&mut random, &TEXT_PARTS) };
    let specs: Vec<_> = (0..3000)
        .map(|round| json!({text(): [text(), round, f64::from(round) + 0.25, null, {}], "~": text()}))
        .collect();
    let object =
        |spec| json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec});
    let yaml: Vec<_> = specs.iter().map(|spec| rudderpost_manifest::to_yaml(&object(spec)).unwrap()).collect();
    let json: Vec<_> = specs.iter().map(|spec| rudderpost_manifest::to_json_text(&object(spec)).unwrap()).collect();
    for (printed, separator) in [(yaml, "---\n"), (json, "\n")] {
        for read in [by_us(&printed.join(separator)).unwrap(), by_kubectl(&printed.join(separator)).unwrap()] {
            assert_eq!(read.len(), specs.len());
            read.iter().zip(&specs).zip(&printed).for_each(|((read, spec), text)| assert_eq!(read, spec, "{text:?}"));
        }
    }
}
