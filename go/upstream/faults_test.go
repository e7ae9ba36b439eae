package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"rollcheck/capi"
)

// faults maps a property to client interceptors that make the MachineSet reconciler violate it.
var faults = map[string]interceptor.Funcs{
	"surge-bound":        {List: hideDeletingMachines},
	"availability-floor": {Apply: hideUnhealthyNodes},
}

func hideDeletingMachines(ctx context.Context, c capi.Client, list client.ObjectList, options ...client.ListOption) error {
	err := c.List(ctx, list, options...)
	if machines, ok := list.(*clusterv1.MachineList); ok {
		machines.Items = slices.DeleteFunc(machines.Items, func(m clusterv1.Machine) bool { return m.DeletionTimestamp != nil })
	}
	return err
}

// hideUnhealthyNodes intercepts Apply, because the reconciler computes deletion priorities from the
// objects that Apply returns.
func hideUnhealthyNodes(ctx context.Context, c capi.Client, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	if err := c.Apply(ctx, object, options...); err != nil {
		return err
	}
	data, err := json.Marshal(object)
	data = bytes.ReplaceAll(data, []byte(clusterv1.MachineNodeHealthyCondition), []byte("Hidden"))
	return errors.Join(err, json.Unmarshal(data, object))
}
