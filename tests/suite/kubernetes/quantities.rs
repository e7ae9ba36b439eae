//! Parsing of resource quantities.

use rollcheck::kubernetes::manifest::pods::resources::parse_quantity;

#[test]
fn quantities_are_exact_and_round_up() {
    for (resource, text, value) in [
        ("cpu", "0.1", Some(100)),
        ("cpu", "1500m", Some(1500)),
        ("limits.cpu", "2", Some(2000)),
        ("cpu", "100u", Some(1)),
        ("memory", "1.5Gi", Some(3 << 29)),
        ("memory", "129e6", Some(129_000_000)),
        ("memory", "1E", Some(1_000_000_000_000_000_000)),
        ("memory", "400m", Some(1)),
        ("memory", "1GB", None),
        ("memory", "-1", None),
        ("memory", "Mi", None),
    ] {
        assert_eq!(parse_quantity(resource, text), value, "{text}");
    }
}
