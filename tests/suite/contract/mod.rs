//! Snapshots of what users and their scripts depend on. After an intended change, run
//! `INSTA_UPDATE=always TRYCMD=overwrite cargo test` and review the diff.

mod outputs;
mod serialized_names;
