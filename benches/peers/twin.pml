/* The machine-deployment system with planner capi-rolling, at most one failure and one template edit.
 *
 * Written apart from the Rust model, for SPIN. Each action is one d_step, so both must reach the same
 * number of states. Define R, S, U, FAILURES and EDITS. With FAIR, each actor is a process of its own
 * and `converges` is checked; without it there is one process, which is faster. */

#define FLOOR (R > U -> R - U : 0)
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define SUM(f) (f(0) + f(1) + f(2))
#define ALL(f) (f(0) && f(1) && f(2))

byte starting[3], failed[3], deleting[3], planned[3];
byte ready[3] = {R, 0, 0};
byte spec[3] = {R, 0, 0};
byte reported[3] = {R, 0, 0};
byte reportedReady[3] = {R, 0, 0};
byte current = 1, unwritten, lost, failuresLeft = FAILURES, editsLeft = EDITS;

hidden short set, sweep, budget, available, target, amount;
hidden short next[3];

#define READY(i) ready[i]
#define SPEC(i) spec[i]
#define REPORTED_READY(i) reportedReady[i]
#define STAYING(i) (starting[i] + ready[i] + failed[i])
#define TOTAL(i) (STAYING(i) + deleting[i])
#define COUNTED(i) MAX(spec[i], reported[i])
#define LEAVING(i) MAX(reported[i] - spec[i], 0)
#define EXCESS(i) (STAYING(i) - spec[i])
#define AT_REST(i) (spec[i] == reported[i] && spec[i] == next[i])
#define CAUGHT_UP(i) (STAYING(i) <= spec[i] && reportedReady[i] <= ready[i])
#define HOLDS(i, n) (ready[i] == n && TOTAL(i) == n && spec[i] == n && reported[i] == n && reportedReady[i] == n)
#define SETTLED(i) HOLDS(i, (R * (i == current)))
#define DONE (ready[current] == R && unwritten == 0 && ALL(SETTLED))

#define WHEN(condition, effect) if :: condition -> effect :: else fi

inline settle() {
  WHEN(lost > 0 && unwritten == 0 && ALL(CAUGHT_UP) && SUM(READY) >= FLOOR, lost = 0)
}

inline write(i) {
  spec[i] = planned[i];
  planned[i] = 0;
  unwritten = unwritten & ~(1 << i)
}

inline writeOldest() {
  set = (unwritten & 1 -> 0 : 1);
  write(set)
}

inline shrinkOld() {
  target = MAX((sweep == 0 -> reportedReady[set] : 0), next[set] - budget);
  if
  :: budget > 0 && target < next[set] ->
     if
     :: reportedReady[set] > 0 && target < reported[set] ->
        amount = MAX(available - FLOOR, 0);
        target = MAX(target, reported[set] - amount);
        target = MIN(target, next[set]);
        available = available - MIN(reported[set] - target, reportedReady[set])
     :: else
     fi;
     budget = budget - (next[set] - target);
     next[set] = target
  :: else
  fi
}

inline plan() {
  next[0] = spec[0];
  next[1] = spec[1];
  next[2] = spec[2];
  amount = R + S - SUM(COUNTED);
  amount = MIN(amount, R - spec[current]);
  next[current] = spec[current] + MAX(amount, 0);

  budget = SUM(SPEC) - SUM(LEAVING) - FLOOR - MAX(spec[current] - reportedReady[current], 0);
  available = SUM(REPORTED_READY);
  for (sweep : 0 .. 1) {
    for (set : 0 .. current - 1) { shrinkOld() }
  }
  if
  :: ALL(AT_REST) && reportedReady[current] == reported[current] ->
     set = (spec[0] > reportedReady[0] -> 0 : 1);
     WHEN(set < current && spec[set] > reportedReady[set], next[set]--)
  :: else
  fi;

  for (set : 0 .. current) {
    if
    :: next[set] != spec[set] -> planned[set] = next[set]; unwritten = unwritten | 1 << set
    :: else
    fi
  }
  if
  :: unwritten & 1 << current -> write(current)
  :: unwritten != 0 && !(unwritten & 1 << current) -> writeOldest()
  :: else
  fi
}

inline report(i) {
  reported[i] = TOTAL(i);
  reportedReady[i] = ready[i]
}

inline create(i) {
  report(i);
  starting[i] = starting[i] + spec[i] - reported[i];
  assert(SUM(TOTAL) <= R + S)
}

/* Unhealthy Machines go first; `broken` says whether the failed one is among them. */
inline delete(i, broken) {
  report(i);
  amount = EXCESS(i);
  deleting[i] = deleting[i] + amount;
  failed[i] = failed[i] - broken;
  target = MIN(amount - broken, starting[i]);
  starting[i] = starting[i] - target;
  amount = amount - broken - target;
  ready[i] = ready[i] - amount;
  assert(amount == 0 || SUM(READY) >= FLOOR - lost)
}

#define STEP(guard, effect) :: d_step { guard -> effect; settle() }

#define DEPLOYMENT \
  STEP(unwritten == 0, plan()) \
  STEP(unwritten != 0, writeOldest())
#define MACHINE_SET(i) \
  STEP(TOTAL(i) < spec[i], create(i)) \
  STEP(EXCESS(i) > 0 && (failed[i] == 0 || starting[i] >= EXCESS(i)), delete(i, 0)) \
  STEP(EXCESS(i) > 0 && failed[i] > 0, delete(i, 1)) \
  STEP(TOTAL(i) >= spec[i] && EXCESS(i) <= 0 && (reported[i] != TOTAL(i) || reportedReady[i] != ready[i]), report(i))
#define REMEDIATION STEP(failed[current] > 0, failed[current]--; deleting[current]++)
#define BECOMES_READY(i) STEP(starting[i] > 0, starting[i]--; ready[i]++)
#define IS_GONE(i) STEP(deleting[i] > 0, deleting[i]--)
#define FAILS(i) STEP(failuresLeft > 0 && ready[i] > 0, failuresLeft--; ready[i]--; failed[i]++; lost++)
#define UNFORCED \
  FAILS(0) FAILS(1) FAILS(2) \
  STEP(unwritten != 0, unwritten = 0; planned[0] = 0; planned[1] = 0) \
  STEP(editsLeft > 0 && !DONE, editsLeft--; current++)

#ifdef FAIR
active proctype deployment() { do DEPLOYMENT od }
active proctype v1() { do MACHINE_SET(0) od }
active proctype v2() { do MACHINE_SET(1) od }
active proctype v3() { do MACHINE_SET(2) od }
active proctype remediation() { do REMEDIATION od }
active proctype startUp() { do BECOMES_READY(0) BECOMES_READY(1) BECOMES_READY(2) od }
active proctype deletion() { do IS_GONE(0) IS_GONE(1) IS_GONE(2) od }
/* It can always do nothing, so fairness forces none of its steps. */
active proctype adversary() { do UNFORCED STEP(true, skip) od }

ltl converges { <> [] DONE }
#else
active proctype world() {
  do
  DEPLOYMENT REMEDIATION UNFORCED
  MACHINE_SET(0) MACHINE_SET(1) MACHINE_SET(2)
  BECOMES_READY(0) BECOMES_READY(1) BECOMES_READY(2)
  IS_GONE(0) IS_GONE(1) IS_GONE(2)
  od
}
#endif
