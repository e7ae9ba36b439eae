//! Substitution of clusterctl variables.

use rollcheck::input::variables::{escape_braces, expand_variables, unescape_braces};

fn expand_with_test_environment(text: &str) -> Result<String, String> {
    let lookup = |name: &str| match name {
        "B" => Some("7".to_owned()),
        "EMPTY" => Some(String::new()),
        "LOOP" => Some("${LOOP}".to_owned()),
        _ => None,
    };
    expand_variables(text, &lookup, 0)
}

#[test]
fn substitutes_values_and_defaults() {
    for (text, expected) in [
        ("md-${B}-${ B }", "md-7-7"),
        ("${A:=2}", "2"),
        ("${A=20%}", "20%"),
        ("${EMPTY:-2}", "2"),
        ("${A:-${B}}", "7"),
        ("${B:-${A}}", "7"),
        ("${A:={a: 1}}", "{a: 1}"),
        ("$${A} $B", "${A} $B"),
        ("${LOOP}", "${LOOP}"),
    ] {
        let result = expand_with_test_environment(text);
        assert_eq!(result.as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn reports_substitution_errors() {
    let deeply_nested = "${A:-".repeat(50) + &"}".repeat(50);
    for (text, expected) in [
        ("${A:-${C}}", "variable C is not set"),
        ("${B##*-}", "unsupported variable syntax `${B##*-}`"),
        ("${B", "no closing brace"),
        (&deeply_nested, "nesting limit of 16"),
    ] {
        let error = expand_with_test_environment(text).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn escapes_only_variable_braces() {
    let text = r#"{a: ${A:-${B}}, "b": "${", "c": {}} é${"#;
    let escaped = escape_braces(text);
    let [before, after] = [text, &escaped].map(|text| text.matches(['{', '}']).count());
    assert_eq!(before - after, 4);
    assert_eq!(unescape_braces(&escaped), text);
}
