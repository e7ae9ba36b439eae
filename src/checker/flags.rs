//! Property sets as bit masks.

use std::fmt;
use std::marker::PhantomData;

use crate::model::{CONVERGES, Property, PropertyMonitor, System};

/// The bit of `converges`. Other properties follow in the order of `System::PROPERTIES`. Dynamic
/// properties count down from the highest bit.
pub const CONVERGES_BIT: u64 = 1;

/// Returns the bit of `property` in `S::PROPERTIES`. Constant-folded if `property` is a constant.
#[inline(always)]
pub fn find_property_bit<S: System>(property: Property) -> Option<u64> {
    if let Some(index) = property.get_dynamic_index() {
        return Some(1 << (63 - index));
    }
    let mut properties = S::PROPERTIES.iter();
    let index = properties.position(|listed| listed.id == property.id);
    match property.id == CONVERGES.id {
        true => Some(CONVERGES_BIT),
        false => index.map(|index| 2 << index),
    }
}

#[derive(Clone, Copy)]
pub struct BoundViolation {
    /// The index of the expanded state in its batch.
    pub source: usize,
    pub bit: u64,
    pub excess: i64,
}

/// Records reported properties as a bit mask. Search and simulation share this monitor type,
/// because `System::step` is monomorphized per monitor type.
pub struct PropertyFlags<'a, S> {
    pub bits: u64,
    /// The `source` index to store in each [`BoundViolation`], and the list to append it to.
    log: Option<(usize, &'a mut Vec<BoundViolation>)>,
    system: PhantomData<fn() -> S>,
}

impl<'a, S> PropertyFlags<'a, S> {
    #[inline(always)]
    pub fn new(log: Option<(usize, &'a mut Vec<BoundViolation>)>) -> Self {
        Self {
            bits: 0,
            log,
            system: PhantomData,
        }
    }
}

impl<S: System> PropertyMonitor for PropertyFlags<'_, S> {
    #[inline(always)]
    fn report_violation(&mut self, property: Property, excess: i64, _: fmt::Arguments) {
        let bit = find_property_bit::<S>(property).expect("System::PROPERTIES lists the property");
        self.bits |= bit;
        if let Some((source, violations)) = self.log.as_mut().filter(|_| excess > 0) {
            record_violation(violations, *source, bit, excess);
        }
    }
}

#[cold]
fn record_violation(violations: &mut Vec<BoundViolation>, source: usize, bit: u64, excess: i64) {
    let is_dominating = |other: &BoundViolation| other.bit == bit && other.excess >= excess;
    if !violations.iter().rev().any(is_dominating) {
        violations.push(BoundViolation {
            source,
            bit,
            excess,
        });
    }
}
