# The current planner halts only for unavailable Machines of the newest MachineSet. After a second
# broken template it ignores those of the first, and scales down a working MachineSet that has a
# failed Machine.
system: machine-deployment
environment:
  brokenTemplate: true
  failures: 1
  edits: 1
  revisionLag: false
  staleCache: false
expect:
  halts-when-broken: violated
  surge-bound: violated # as in template-edit.yaml
