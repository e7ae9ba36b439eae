//! Reporting of property violations and reached witnesses.

use std::fmt;

use super::property::Property;

/// Receives property violations and reached witnesses from `System::step`. A search ignores the
/// messages, so their formatting is optimized away.
pub trait PropertyMonitor {
    /// Reports that the bound `property` is exceeded by `excess`, which is at least 1. `message`
    /// should include the values, and becomes the counterexample's heading.
    fn report_violation(&mut self, property: Property, excess: i64, message: fmt::Arguments);

    /// Reports a reached witness, or a violation of a property that has no numeric bound.
    #[inline(always)]
    fn report(&mut self, property: Property, message: fmt::Arguments) {
        self.report_violation(property, 0, message);
    }
}

impl PropertyMonitor for () {
    #[inline(always)]
    fn report_violation(&mut self, _: Property, _: i64, _: fmt::Arguments) {}
}

impl PropertyMonitor for &mut (dyn PropertyMonitor + '_) {
    fn report_violation(&mut self, property: Property, excess: i64, message: fmt::Arguments) {
        (**self).report_violation(property, excess, message);
    }
}

#[derive(Clone, Debug)]
pub struct PropertyEvent {
    pub property: Property,
    /// 0 if the property has no numeric bound.
    pub excess: i64,
    pub message: String,
}

impl PropertyMonitor for Vec<PropertyEvent> {
    fn report_violation(&mut self, property: Property, excess: i64, message: fmt::Arguments) {
        self.push(PropertyEvent {
            property,
            excess,
            message: message.to_string(),
        });
    }
}
