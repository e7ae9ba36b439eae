//! Assigns indices to the values that a system does not pack into bits.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::fast::RandomState;
use indexmap::IndexSet;

type ValueSet<T> = IndexSet<T, RandomState>;

/// One set of values per type, shared by the threads that search a model.
#[derive(Default)]
pub struct Interner(Mutex<InternerState>);

#[derive(Default)]
struct InternerState {
    by_type: HashMap<TypeId, Box<dyn Any + Send>, RandomState>,
    scope_count: usize,
}

/// Dropping the last scope frees the values, so a sweep does not keep every combination's states.
pub struct InternerScope<'a>(&'a Interner);

impl Interner {
    pub fn enter_scope(&self) -> InternerScope<'_> {
        self.lock().scope_count += 1;
        InternerScope(self)
    }

    pub fn intern_value<T: Clone + Eq + Hash + Send + 'static>(&self, value: &T) -> u64 {
        let mut sets = self.lock();
        let set = sets.get_value_set::<T>();
        let index = set.get_index_of(value);
        index.unwrap_or_else(|| set.insert_full(value.clone()).0) as u64
    }

    pub fn load_value<T: Clone + Send + 'static>(&self, index: u64, value: &mut T) {
        value.clone_from(&self.lock().get_value_set::<T>()[index as usize]);
    }

    fn lock(&self) -> MutexGuard<'_, InternerState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl InternerState {
    fn get_value_set<T: Send + 'static>(&mut self) -> &mut ValueSet<T> {
        let entry = self.by_type.entry(TypeId::of::<T>());
        let set = entry.or_insert_with(|| Box::new(ValueSet::<T>::default()));
        set.downcast_mut().expect("the key is the value type")
    }
}

impl Drop for InternerScope<'_> {
    fn drop(&mut self) {
        let mut sets = self.0.lock();
        sets.scope_count -= 1;
        if sets.scope_count == 0 {
            sets.by_type.clear();
        }
    }
}
