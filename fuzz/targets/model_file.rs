//! An accepted model file can be simulated, and its serialized configuration round-trips.

#![no_main]

use rollcheck_fuzz::{load_configs, load_inputs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(inputs) = load_inputs(bytes) else {
        return;
    };
    for sweep in &inputs.sweeps {
        let configured = &sweep.combinations[0].configured;
        configured.run_fuzz_input(bytes);
        let config = configured.serialize_config();
        let serialized = serde_json::to_string(&config).unwrap();
        assert_eq!(load_configs(serialized.as_bytes()), Some(vec![config]));
    }
});
