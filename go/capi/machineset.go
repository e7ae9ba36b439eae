package capi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck"
)

// reconcileResult records the effects of one MachineSet reconcile.
type reconcileResult struct {
	status  rollcheck.Status
	created int32
	removed rollcheck.Removal
	// moved and deleted count the available and starting Machines in removed.
	moved, deleted int32
	// err is the reconciler's error. The result is still valid, because the writes were applied.
	err error
}

// planMachineSet reconciles once to count the removed Machines, once for each selection of that
// size that could have the highest deletion priority, and once with the failed Machines marked for
// remediation.
func planMachineSet(h *harness, request rollcheck.MachineSetRequest) (rollcheck.MachineSetAnswer, error) {
	base := scenario{MachineSetRequest: request, deletionPolicy: clusterv1.RandomMachineSetDeletionOrder}
	base.prioritized.Starting = base.getInPlace().MovableStarting
	baseResult := base.runReconcile(h)
	response := rollcheck.MachineSetAnswer{Status: baseResult.status, Create: baseResult.created}
	if request.InPlace == nil {
		response.Status.UpToDate = 0
	}
	if baseResult.err != nil {
		response.Reasons = []string{baseResult.err.Error()}
	}

	results := []reconcileResult{baseResult}
	for _, alternative := range base.listAlternatives(baseResult.removed) {
		results = append(results, alternative.runReconcile(h))
	}
	hasDeletions := false
	for _, result := range results {
		if result.created != baseResult.created || result.status != baseResult.status {
			return response, errors.New("the MachineSet status or the number of created Machines depends on the deletion priority")
		}
		response.Move, hasDeletions = response.Move || result.moved > 0, hasDeletions || result.deleted > 0
		if !slices.Contains(response.Remove, result.removed) {
			response.Remove = append(response.Remove, result.removed)
		}
	}
	if response.Move && hasDeletions {
		return response, errors.New("the MachineSet both moves and deletes Machines that are not marked for remediation")
	}
	if slices.Equal(response.Remove, []rollcheck.Removal{{}}) {
		response.Remove = nil
	} else if base.getInPlace().Move == rollcheck.Accepted {
		response.Move = !hasDeletions
	}
	response.Remediate = request.Machines.Failed > 0 && base.checkRemediation(h)
	return response, nil
}

// listAlternatives returns the scenarios in which the reconciler may remove other Machines. They
// prioritize available Machines even under unhealthy-first, to test that the reconciler enforces
// that order.
func (s scenario) listAlternatives(removed rollcheck.Removal) (alternatives []scenario) {
	count, isMoving := removed.Available+removed.Starting+removed.Failed, s.getInPlace().Move != ""
	allPrioritized, activeCount := s, s.Machines.Available+s.countStarting()+s.countFailed()
	if deleting := s.Machines.Deleting + s.Machines.DeletingAvailable; s.DeletionOrder == rollcheck.AnyOrder && deleting > 0 && activeCount+deleting > s.Spec {
		// Detects a reconciler that lets the delete-machine annotation outrank deleting Machines, and so
		// removes too many.
		allPrioritized.prioritized = rollcheck.Removal{Available: s.Machines.Available, Starting: s.countStarting(), Failed: s.countFailed()}
		alternatives = append(alternatives, allPrioritized)
	}
	if count == 0 || !isMoving && count == activeCount {
		return alternatives
	}
	candidates := s.countStarting()
	if isMoving {
		candidates = s.getInPlace().MovableStarting
	}
	for starting := min(count, candidates); starting >= 0; starting-- {
		maxAvailableRemoved := min(count-starting, s.Machines.Available)
		minAvailableRemoved := max(count-starting-s.countFailed(), 0)
		if isMoving {
			// A move skips ineligible Machines, so it may remove fewer than count.
			minAvailableRemoved = min(minAvailableRemoved, maxAvailableRemoved)
		}
		for available := minAvailableRemoved; available <= maxAvailableRemoved; available++ {
			s.prioritized = rollcheck.Removal{Available: available, Starting: starting, Failed: count - starting - available}
			alternatives = append(alternatives, s)
		}
	}
	// The other policies use the last selection, which prioritizes the most available Machines.
	for _, s.deletionPolicy = range []clusterv1.MachineSetDeletionOrder{
		clusterv1.OldestMachineSetDeletionOrder, clusterv1.NewestMachineSetDeletionOrder,
	} {
		alternatives = append(alternatives, s)
	}
	return alternatives
}

// checkRemediation reconciles a MachineSet without excess Machines, so any deletion is a
// remediation.
func (s scenario) checkRemediation(h *harness) bool {
	m := s.Machines
	s.remediateFailed, s.Spec = true, max(s.Spec, m.Starting+m.Available+m.Failed+m.Deleting+m.DeletingAvailable)
	return s.runReconcile(h).removed.Failed > 0
}

func (s scenario) runReconcile(h *harness) reconcileResult {
	objects, set, initialMachines := s.buildObjects()
	h.resetObjects(objects)
	h.rejectInfraMachines = s.CannotCreate == rollcheck.Template
	result := reconcileResult{err: h.reconcile(set)}

	written, machines := &clusterv1.MachineSet{}, &clusterv1.MachineList{}
	must(errors.Join(h.Get(noLogContext, client.ObjectKeyFromObject(set), written), h.List(noLogContext, machines)))
	if written.Status.Replicas == nil {
		panic(fmt.Sprintf("the reconcile did not write status.replicas; reconcile error: %v", result.err))
	}
	valueOrZero := func(counter *int32) int32 { return *cmp.Or(counter, new(int32)) }
	result.status = rollcheck.Status{
		Replicas:   valueOrZero(written.Status.Replicas),
		Ready:      valueOrZero(written.Status.ReadyReplicas),
		Available:  valueOrZero(written.Status.AvailableReplicas),
		UpToDate:   valueOrZero(written.Status.UpToDateReplicas),
		Unobserved: written.Status.ObservedGeneration < written.Generation,
	}
	for _, machine := range machines.Items {
		if !slices.ContainsFunc(initialMachines, func(m initialMachine) bool { return m.Name == machine.Name }) {
			result.created++
		}
	}
	for _, machine := range initialMachines {
		if deleted, moved := machine.findOutcome(machines.Items); deleted || moved {
			result.recordRemoval(machine, moved)
		}
	}
	return result
}

func (r *reconcileResult) recordRemoval(machine initialMachine, moved bool) {
	switch machine.category {
	case availableCategory:
		r.removed.Available++
	case startingCategory:
		r.removed.Starting++
	default:
		r.removed.Failed++
	}
	if !moved {
		if machine.category != failedCategory {
			r.deleted++
		}
		return
	}
	// The written status excludes a moved Machine, but the response must include it.
	r.moved++
	for conditionType, counter := range map[string]*int32{
		clusterv1.MachineReadyCondition:     &r.status.Ready,
		clusterv1.MachineAvailableCondition: &r.status.Available,
		clusterv1.MachineUpToDateCondition:  &r.status.UpToDate,
	} {
		if meta.IsStatusConditionTrue(machine.Status.Conditions, conditionType) {
			*counter++
		}
	}
}
