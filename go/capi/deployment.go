package capi

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/record"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck"
)

const newSetName = "new"

// formatOldSetName encodes CanUpdateInPlace in the name, because reconcilers cache the update
// extension's response by MachineSet name.
func formatOldSetName(index int, machineSet rollcheck.Set) string {
	if machineSet.CanUpdateInPlace {
		return "updatable-" + strconv.Itoa(index)
	}
	return "old-" + strconv.Itoa(index)
}

// Deployment is a request converted to API objects. A [Planner] may modify and reorder them.
type Deployment struct {
	MachineDeployment *clusterv1.MachineDeployment
	MachineSets       []*clusterv1.MachineSet
	// Machines has the Machines that the MachineSet statuses count, and those with in-place update
	// annotations.
	Machines []*clusterv1.Machine
	// Client and Recorder are for planners that patch a MachineSet. They discard patches and events.
	Client   client.Client
	Recorder record.EventRecorder
}

// Step is one phase of a reconcile.
type Step = func(context.Context) error

// Pick returns the step that matches the MachineDeployment's spec.paused and strategy.
func (d *Deployment) Pick(rollingUpdate, onDelete, paused Step) Step {
	switch spec := d.MachineDeployment.Spec; {
	case *spec.Paused:
		return paused
	case spec.Rollout.Strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType:
		return onDelete
	default:
		return rollingUpdate
	}
}

type discardingClient struct{ client.Client }

func (discardingClient) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

func newDeployment(request rollcheck.MachineDeploymentRequest) *Deployment {
	d := &Deployment{
		MachineDeployment: newMachineDeployment(request.Replicas, len(request.Old)+1),
		Client:            discardingClient{},
		Recorder:          &record.FakeRecorder{},
	}
	d.MachineDeployment.Spec.Paused = &request.Paused
	strategy := &d.MachineDeployment.Spec.Rollout.Strategy
	onDelete := request.MaxSurge == nil
	if onDelete {
		strategy.Type = clusterv1.OnDeleteMachineDeploymentStrategyType
	} else {
		strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
		strategy.RollingUpdate.MaxSurge = new(intstr.Parse(request.MaxSurge.String()))
		strategy.RollingUpdate.MaxUnavailable = new(intstr.Parse(request.MaxUnavailable.String()))
	}

	for i, old := range request.Old {
		machineSet := d.addMachineSet(formatOldSetName(i, old), old, i+1)
		machineSet.CreationTimestamp = timestampForRank(2*i + 1)
		machineSet.Annotations[clusterv1.DisableMachineCreateAnnotation] = strconv.FormatBool(onDelete)
		machineSet.Spec.Template.Spec.Version = oldVersion
		if !old.CanUpdateInPlace {
			machineSet.Spec.Template.Spec.FailureDomain = machineSet.Name
		}
		d.addMachines(machineSet, old, *cmp.Or(old.Live, &old.Replicas))
	}
	if !request.NewMissing {
		machineSet := d.addMachineSet(newSetName, request.New, len(request.Old)+1)
		machineSet.CreationTimestamp = timestampForRank(2 * (len(request.Old) - request.Younger))
		d.addNewMachines(machineSet, request)
	}
	return d
}

func (d *Deployment) addMachineSet(name string, observed rollcheck.Set, revision int) *clusterv1.MachineSet {
	machineSet := newMachineSet(d.MachineDeployment, name, observed.Spec, revision)
	d.MachineSets = append(d.MachineSets, machineSet)
	if observed.StatusUnset {
		return machineSet
	}
	upToDate := observed.UpToDate
	if name == newSetName {
		upToDate = cmp.Or(upToDate, &observed.Replicas)
	}
	machineSet.Status = clusterv1.MachineSetStatus{
		ObservedGeneration: machineSet.Generation,
		Replicas:           new(observed.Replicas),
		AvailableReplicas:  new(observed.Available),
		ReadyReplicas:      new(*cmp.Or(observed.Ready, &observed.Available)),
		UpToDateReplicas:   new(*cmp.Or(upToDate, new(int32))),
	}
	if observed.Unobserved {
		machineSet.Generation++
	}
	return machineSet
}

// addMachines adds and returns count Machines, in the order available, ready, provisioning.
func (d *Deployment) addMachines(machineSet *clusterv1.MachineSet, observed rollcheck.Set, count int32) []*clusterv1.Machine {
	startIndex := len(d.Machines)
	for i := range count {
		phase := provisioning
		if i < observed.Available {
			phase = available
		} else if observed.Ready != nil && i < *observed.Ready {
			phase = ready
		}
		d.Machines = append(d.Machines, newMachine(machineSet, fmt.Sprint(machineSet.Name, "-", i), phase))
	}
	return d.Machines[startIndex:]
}

// addNewMachines adds the new MachineSet's Machines, with in-place update annotations on the last
// ones.
func (d *Deployment) addNewMachines(machineSet *clusterv1.MachineSet, request rollcheck.MachineDeploymentRequest) {
	moved, updating := request.PendingAcknowledge+request.AlreadyAcknowledged, *cmp.Or(request.Updating, new(int32))
	machines := d.addMachines(machineSet, request.New, max(request.New.Replicas, moved, updating))
	var acknowledged []string
	for i := range max(moved, updating) {
		machine := machines[len(machines)-1-int(i)]
		if i >= moved {
			markUpdating(machine)
			continue
		}
		markMoved(machine)
		if i >= updating {
			delete(machine.Annotations, clusterv1.UpdateInProgressAnnotation)
		}
		if i < request.AlreadyAcknowledged {
			acknowledged = append(acknowledged, machine.Name)
		}
	}
	if len(acknowledged) > 0 {
		machineSet.Annotations[clusterv1.AcknowledgedMoveAnnotation] = strings.Join(acknowledged, ",")
	}
}
