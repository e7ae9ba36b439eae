//! Parsing and formatting of planner reasons.

use rollcheck::planner::{Reason, ReasonSubject};

#[test]
fn serialized_reason_round_trips() {
    for subject in [
        ReasonSubject::Plan,
        ReasonSubject::New,
        ReasonSubject::Old(2),
        ReasonSubject::Entry(11),
    ] {
        let text = "budget: 2".to_owned();
        let reason = Reason { subject, text };
        assert_eq!(Reason::parse(&reason.to_string()), reason);
    }
}

#[test]
fn suffix_includes_subject_and_plan_reasons() {
    let reasons = ["new: a", "b", "old[0]: c"].map(Reason::parse);
    assert_eq!(
        Reason::format_suffix(&reasons, ReasonSubject::Old(0)),
        ": b; c"
    );
    assert_eq!(
        Reason::format_suffix(&reasons[..1], ReasonSubject::Old(0)),
        ""
    );
}
