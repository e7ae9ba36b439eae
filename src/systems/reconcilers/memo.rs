//! Caches the answers of a deterministic function by the objects that it read.

use std::collections::HashMap;
use std::hash::Hash;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::objects::{Object, Selector};

/// Maps each key to a decision tree. The function's next read depends only on the key and on the
/// results of its earlier reads, so a lookup can repeat the reads without calling the function.
pub struct Memo<Key, Answer>(DashMap<Key, DecisionTree<Answer>, RandomState>);

enum DecisionTree<Answer> {
    Unknown,
    Answer(Answer),
    /// A read, and the subtree for each digest of its result.
    Read(Box<Selector>, HashMap<u64, Self, RandomState>),
}

/// The function made different reads after the same results.
#[derive(Debug, PartialEq, Eq)]
pub struct InconsistentReads;

impl<Key: Eq + Hash, Answer> Default for Memo<Key, Answer> {
    fn default() -> Self {
        Self(DashMap::default())
    }
}

/// An ID is a hash of the object's content, so their sum identifies a set.
fn compute_digest(selector: &Selector, objects: &[Object]) -> u64 {
    let matching = objects.iter().filter(|object| selector.matches(object));
    matching.fold(0, |digest, object| digest.wrapping_add(object.id))
}

impl<Key: Eq + Hash, Answer: Clone> Memo<Key, Answer> {
    pub fn get(&self, key: &Key, objects: &[Object]) -> Option<Answer> {
        let root = self.0.get(key)?;
        let mut tree = &*root;
        loop {
            tree = match tree {
                DecisionTree::Unknown => return None,
                DecisionTree::Answer(answer) => return Some(answer.clone()),
                DecisionTree::Read(selector, subtrees) => {
                    subtrees.get(&compute_digest(selector, objects))?
                }
            };
        }
    }

    /// Stores `answer` for the results of `reads` on `objects`, unless there already is one.
    /// Returns the stored answer.
    pub fn insert(
        &self,
        key: Key,
        reads: &[Selector],
        objects: &[Object],
        answer: Answer,
    ) -> Result<Answer, InconsistentReads> {
        let mut root = self.0.entry(key).or_insert(DecisionTree::Unknown);
        let mut tree = &mut *root;
        for read in IndexSet::<_, RandomState>::from_iter(reads) {
            if let DecisionTree::Unknown = tree {
                *tree = DecisionTree::Read(Box::new(read.clone()), HashMap::default());
            }
            tree = match tree {
                DecisionTree::Read(selector, subtrees) if **selector == *read => {
                    let entry = subtrees.entry(compute_digest(read, objects));
                    entry.or_insert(DecisionTree::Unknown)
                }
                _ => return Err(InconsistentReads),
            };
        }
        match tree {
            DecisionTree::Unknown => *tree = DecisionTree::Answer(answer.clone()),
            DecisionTree::Answer(stored) => return Ok(stored.clone()),
            DecisionTree::Read(..) => return Err(InconsistentReads),
        }
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    fn create_object(kind: &str, id: u64, app: &str) -> Object {
        let metadata =
            json!({"name": "a", "resourceVersion": id.to_string(), "labels": {"app": app}});
        let json = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        Object::parse(to_raw_value(&json).unwrap()).unwrap()
    }

    fn select_pods(app: &str) -> Selector {
        serde_json::from_value(json!({"kind": "Pod", "labels": {"app": app}})).unwrap()
    }

    #[test]
    fn answer_applies_while_the_read_objects_are_unchanged() {
        let (memo, pod) = (Memo::default(), create_object("Pod", 10, "x"));
        memo.insert((), &[select_pods("x")], std::slice::from_ref(&pod), 7)
            .unwrap();
        assert_eq!(
            memo.get(&(), &[pod.clone(), create_object("Node", 20, "x")]),
            Some(7)
        );
        assert_eq!(
            memo.get(&(), &[pod.clone(), create_object("Pod", 20, "y")]),
            Some(7)
        );
        assert_eq!(memo.get(&(), &[pod, create_object("Pod", 20, "x")]), None);
        assert_eq!(memo.get(&(), &[create_object("Pod", 11, "x")]), None);
        assert_eq!(memo.get(&(), &[]), None);
    }

    #[test]
    fn different_reads_after_the_same_results_are_rejected() {
        let (memo, reads) = (Memo::default(), [select_pods("x"), select_pods("y")]);
        assert_eq!(memo.insert((), &reads[..1], &[], 1), Ok(1));
        assert_eq!(memo.insert((), &reads[..1], &[], 2), Ok(1));
        for other in [&reads[..0], &reads[1..], &reads[..]] {
            assert_eq!(memo.insert((), other, &[], 1), Err(InconsistentReads));
        }
    }
}
