# A model for examples/custom_system.rs.
system: rack
hosts: 3..5
batch: [1, 2]
expect:
  quorum: violated
