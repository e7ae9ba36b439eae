//! A system with only the required methods, whose states are interned, gets the same results as
//! with a packed key.

use std::sync::Arc;

use rollcheck::checker::{
    ConfiguredSystem, RunBudget, SamplingMethod, SearchOptions, configure_system,
};
use rollcheck::model::Engine;
use rollcheck::{
    CONVERGES, Codec, ConfigError, Findings, PlannerSet, Property, PropertyMonitor, ShrinkableKey,
    System, Verdict,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SUM_BOUND: Property = Property::new_safety("sum-bound", "the sum is at most 20");

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Config {
    registers: usize,
    /// Whether the registers are cleared once all are written. If not, the system deadlocks.
    clears: bool,
    initial_state_count: usize,
}

/// The last search level has 16³ states, which is enough for the search to spawn worker threads.
const CONFIG: Config = Config {
    registers: 3,
    clears: true,
    initial_state_count: 1,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Action {
    Write(usize, u8),
    Clear,
}

/// Writes a value from 1 to 16 to each register.
struct RegisterSystem<const LISTS_CONVERGES: bool = true>(Config);

impl<const LISTS_CONVERGES: bool> System for RegisterSystem<LISTS_CONVERGES> {
    const NAME: &'static str = "registers";
    const PROPERTIES: &'static [Property] = match LISTS_CONVERGES {
        true => &[SUM_BOUND, CONVERGES],
        false => &[SUM_BOUND],
    };
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] =
        &[&[("registers", |config| &mut config.registers)]];

    type Config = Config;
    type State = Vec<u8>;
    type Action = Action;
    type Actor = ();

    fn new(config: &Config, _: &mut PlannerSet) -> Result<Self, ConfigError> {
        Ok(Self(config.clone()))
    }

    fn initial_states(&self) -> Vec<Vec<u8>> {
        vec![vec![0; self.0.registers]; self.0.initial_state_count]
    }

    fn actions(&self, state: &Vec<u8>, actions: &mut Vec<Action>) {
        for index in (0..state.len()).filter(|&index| state[index] == 0) {
            actions.extend((1..=16).map(|value| Action::Write(index, value)));
        }
        actions.extend((self.0.clears && !state.contains(&0)).then_some(Action::Clear));
    }

    fn step(&self, state: &mut Vec<u8>, action: Action, monitor: &mut impl PropertyMonitor) {
        match action {
            Action::Write(index, value) => state[index] = value,
            Action::Clear => state.fill(0),
        }
        let sum = i64::from(state.iter().sum::<u8>());
        if sum > 20 {
            monitor.report_violation(SUM_BOUND, sum - 20, format_args!("the sum is {sum}"));
        }
    }
}

/// [`RegisterSystem`] with `encode_state`.
struct PackedRegisters(RegisterSystem);

impl System for PackedRegisters {
    const NAME: &'static str = <RegisterSystem>::NAME;
    const PROPERTIES: &'static [Property] = <RegisterSystem>::PROPERTIES;
    const SHRINKABLE_KEYS: &'static [&'static [ShrinkableKey<Config>]] =
        <RegisterSystem>::SHRINKABLE_KEYS;

    type Config = Config;
    type State = Vec<u8>;
    type Action = Action;
    type Actor = ();

    fn new(config: &Config, planners: &mut PlannerSet) -> Result<Self, ConfigError> {
        RegisterSystem::new(config, planners).map(Self)
    }

    fn initial_states(&self) -> Vec<Vec<u8>> {
        self.0.initial_states()
    }

    fn actions(&self, state: &Vec<u8>, actions: &mut Vec<Action>) {
        self.0.actions(state, actions);
    }

    fn step(&self, state: &mut Vec<u8>, action: Action, monitor: &mut impl PropertyMonitor) {
        self.0.step(state, action, monitor);
    }

    fn encode_state(&self, state: &mut Vec<u8>, codec: &mut impl Codec) {
        for register in state {
            codec.encode_number(5, register);
        }
    }
}

fn configure_registers<S: System<Config = Config>>(config: Config) -> Box<dyn ConfiguredSystem> {
    configure_system::<S>(config, PlannerSet::default()).unwrap()
}

fn create_budget(thread_count: usize) -> Arc<RunBudget> {
    let budget = RunBudget::default();
    budget.set_spare_threads(thread_count - 1);
    Arc::new(budget)
}

fn run_search(system: &dyn ConfiguredSystem, engine: Engine, thread_count: usize) -> Findings {
    let options = SearchOptions {
        engine,
        ..SearchOptions::DEFAULT
    };
    let findings = system.check_properties(options, &create_budget(thread_count));
    Findings {
        seconds: 0.0,
        engine: Engine::Graph,
        ..findings
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn interned_states_give_same_findings_under_each_engine_and_thread_count() {
    for clears in [true, false] {
        let config = Config { clears, ..CONFIG };
        let packed = configure_registers::<PackedRegisters>(config.clone());
        let expected = run_search(&*packed, Engine::Graph, 1);
        assert_eq!(expected.states, 17 * 17 * 17);
        let [bound, converges] = &expected.properties[..] else {
            panic!("{expected:?}")
        };
        assert_eq!(bound.worst_trace.as_ref().unwrap().excess, Some(28));
        assert_eq!(
            converges.trace.as_ref().unwrap().loop_start.is_some(),
            clears
        );

        // All searches share one instance, to test that none depends on the previous search.
        let interned = configure_registers::<RegisterSystem>(config);
        for (engine, thread_count) in [
            (Engine::Graph, 1),
            (Engine::Stateright, 1),
            (Engine::Both, 4),
        ] {
            let actual = run_search(&*interned, engine, thread_count);
            assert_eq!(actual, expected, "{engine:?} on {thread_count} threads");
        }
    }
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn interned_states_give_same_shrunk_and_replayable_simulation_traces() {
    let config = Config {
        registers: 6,
        ..CONFIG
    };
    let simulate = |system: Box<dyn ConfiguredSystem>, thread_count| {
        let sampling = SamplingMethod::Seeded {
            seed: 0,
            runs: Some(20),
        };
        let findings = system.simulate_properties(sampling, &create_budget(thread_count));
        Findings {
            seconds: 0.0,
            ..findings
        }
    };
    let findings = simulate(configure_registers::<RegisterSystem>(config.clone()), 3);
    assert_eq!(
        findings,
        simulate(configure_registers::<PackedRegisters>(config), 1)
    );

    for (property, registers) in [("sum-bound", 2), ("converges", 0)] {
        let trace = findings.get(property).unwrap().trace.as_ref().unwrap();
        assert_eq!(trace.config.as_ref().unwrap()["registers"], registers);
        assert!(trace.shortest && trace.steps.len() == registers);
        let shrunk = configure_registers::<RegisterSystem>(Config {
            registers,
            ..CONFIG
        });
        let replayed = shrunk.replay_trace(property, trace).unwrap();
        assert!(replayed.violated && replayed.impossible_steps.is_empty());
        assert_eq!(replayed.trace.steps, trace.steps);
    }
}

#[test]
fn system_without_initial_state_is_config_error() {
    let config = Config {
        initial_state_count: 0,
        ..CONFIG
    };
    let expected = ConfigError::new("system", "System::initial_states returned no state");
    assert_eq!(rollcheck::check::<RegisterSystem>(config), Err(expected));
}

#[test]
fn deadlock_is_reported_only_if_system_lists_converges() {
    let config = Config {
        registers: 1,
        clears: false,
        ..CONFIG
    };
    let listed = configure_registers::<RegisterSystem>(config.clone());
    let message = "converges is violated: deadlock: no controller action is enabled";
    assert_eq!(
        listed.execute_path(&[0, 0]).unwrap().violations,
        [(1, message.to_owned())]
    );

    let unlisted = configure_registers::<RegisterSystem<false>>(config);
    assert_eq!(unlisted.execute_path(&[0, 0]).unwrap().violations, []);
    let choices = serde_json::to_value(unlisted.execute_path(&[0]).unwrap().choices).unwrap();
    assert_eq!(choices[0]["faults"], serde_json::json!([]));
    let findings = run_search(&*unlisted, Engine::Both, 1);
    assert_eq!(findings.verdict("converges"), None);
    assert_eq!(findings.verdict("sum-bound"), Some(Verdict::Holds));
}
