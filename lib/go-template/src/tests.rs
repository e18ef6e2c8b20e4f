use serde_json::json;

use super::*;

fn render(source: &str) -> Result<String, String> {
    let data = json!({"n": 1_000_000, "s": "a<b", "l": ["x", "y"], "m": {"b": 2, "a": {"c": 1}}, "v": "v1.33.4+k3s"});
    Template::parse(source)?.render(&Data::new(&data))
}

#[test]
fn gives_what_go_gives() {
    for (source, expected) in [
        ("{{ .n }} {{ int .n }} {{ .none }} {{ .m.none.deeper }}", "1e+06 1000000 <no value> <no value>"),
        ("{{ if .none }}a{{ else }}b{{ end }}{{ range .none }}c{{ end }}{{ and .none .s }}", "b<no value>"),
        (r#"{{ .none | default "d" | quote }} {{ quote .s .none 1 }}"#, r#""d" "a<b" "1""#),
        (
            "{{ toJson . | trunc 24 }} {{ toJson .s }} {{ toRawJson .n }}",
            r#"{"l":["x","y"],"m":{"a": "a\u003cb" 1000000"#,
        ),
        (r#"{{ $v := semver .v }}{{ printf "v%d.%d" $v.Major $v.Minor }} {{ (semver "1.2").Patch }}"#, "v1.33 0"),
        (
            r#"{{ regexReplaceAll "(a)<.*" .s "$1 ${1}b" }} {{ .v | replace "+" "_" | trimPrefix "v" }}"#,
            "a ab 1.33.4_k3s",
        ),
        (r#"{{ $d := dict "a" 1 }}{{ $_ := set $d "a" (add1 $d.a) }}{{ $d }} {{ keys .m }}"#, "map[a:2] [a b]"),
        (r#"{{ merge (dict "a" (dict "d" 0) "b" 5) .m }} {{ dig "a" "z" 7 .m }}"#, "map[a:map[c:1 d:0] b:5] 7"),
        (r#"{{ concat .l (list "x" 1) | uniq | join "," }}{{ "a\nb" | nindent 2 }}"#, "x,y,1\n  a\n  b"),
        (r#"{{ define "t" }}{{ . }}!{{ end }}{{ template "t" (index .l 1) }} {{ int "0644" }}"#, "y! 420"),
        (r#"{{ .s | b64enc | b64dec }} {{ ternary 1 2 (has "y" .l) }} {{ (split "<" .s)._1 }}"#, "a<b 1 b"),
    ] {
        assert_eq!(render(source).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn version_ranges_admit_a_pre_release_only_if_they_name_one() {
    for (range, inside, outside) in [
        ("< v1.25-0", "v1.24.17-rc.1", "v1.25.0-alpha.1"),
        (">= 1.25", "v1.25.0+vendor", "v1.26.0-rc.0"),
        ("1.25", "1.25.9", "1.26.0"),
        ("1.25.1", "1.25.1", "1.25.2"),
        ("> 1.25, != 1.27.x || 1.2 - 1.4", "1.4.9", "1.25.9"),
        ("^0.2", "0.2.5", "0.3.0"),
    ] {
        let results =
            [inside, outside].map(|version| render(&format!("{{{{ semverCompare {range:?} {version:?} }}}}")));
        assert_eq!(results, [Ok("true".into()), Ok("false".into())], "{range}");
    }
}

#[test]
fn names_what_it_cannot_do_and_quotes_no_value() {
    let doubling = |step| format!("{{{{ $x := .s }}}}{{{{ range 64 }}}}{{{{ $x = {step} }}}}{{{{ end }}}}");
    for (source, cause) in [
        ("{{ if false }}{{ randInt 1 9 }}{{ end }}".into(), "the function randInt is not supported"),
        (r#"{{ $_ := set .m "a" 1 }}"#.into(), "set is supported only on a variable"),
        ("{{ eq .n 1 }}".into(), "incompatible types"),
        ("{{ indent .s .s }}".into(), "indent: argument 1 must be an int, and is string"),
        ("{{ repeat 1000000000000 .s }}".into(), "more than 256 KiB"),
        (doubling("print $x $x"), "more than 256 KiB"),
        (doubling("list $x $x"), "more than 256 KiB"),
        ("{{ range 9000 }}{{ range 9000 }}{{ end }}{{ end }}".into(), "budget"),
        (r#"{{ define "t" }}{{ if lt . 40 }}{{ template "t" (add1 .) }}{{ template "t" (add1 .) }}{{ end }}{{ end }}{{ template "t" 0 }}"#.into(), "32 MiB"),
    ] {
        let error = render(&source).unwrap_err();
        assert!(error.contains(cause) && !error.contains("a<b"), "{source}: {error}");
    }
}
