package suites

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// topologyFields is a JSON object.
type topologyFields map[string]any

func convertToTopologyFields(pointer any) topologyFields {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pointer)
	must(err)
	return fields
}

// getValue returns nil if there is nothing at path, whose keys are separated by dots.
func (fields topologyFields) getValue(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(path, ".")...)
	return value
}

// getUserEntries returns the labels or annotations at path that scenarios set in a topology or class.
func (fields topologyFields) getUserEntries(path string) map[string]string {
	entries, _, _ := unstructured.NestedStringMap(fields, strings.Split(path, ".")...)
	selected := map[string]string{}
	maps.Copy(selected, selectUserEntries(entries))
	return selected
}

// topologyPaths says where the fields of a topology entry or its class appear in a member.
type topologyPaths struct {
	// machineTemplate is the parent of the Machines' metadata and spec.
	machineTemplate string
	// machineFields have the same path in the Machines' spec.
	machineFields []string
	// specFields maps other paths to those in the member's spec.
	specFields map[string]string
	// classTemplates has the class's template for each of the member's references.
	classTemplates []string
}

var topologyPathsByKind = map[string]topologyPaths{
	controlPlaneKind: {"spec.machineTemplate", []string{"readinessGates"}, nil, []string{"machineInfrastructure"}},
	topologyDeploymentKind: {"spec.template", []string{"readinessGates", "minReadySeconds", "failureDomain"}, map[string]string{
		"deletion.order": "deletion.order", "healthCheck.remediation.maxInFlight": "remediation.maxInFlight", "rollout.strategy": "rollout.strategy",
	}, []string{"infrastructure", "bootstrap"}},
	topologyPoolKind: {"spec.template", []string{"minReadySeconds"}, map[string]string{"failureDomains": "failureDomains"}, []string{"infrastructure", "bootstrap"}},
}

// desiredMember is the part of the topology and of the ClusterClass that describes one member.
type desiredMember struct {
	name         string
	entry, class topologyFields
	// member is nil if it does not exist.
	member *topologyMember
}

func listDesiredMembers(view *reconcilers.View, cluster *clusterv1.Cluster) []desiredMember {
	class, workers := getTopologyClass(view).Spec, listTopologyWorkers(view)
	desired := []desiredMember{{
		"the control plane", convertToTopologyFields(&cluster.Spec.Topology.ControlPlane), convertToTopologyFields(&class.ControlPlane), getTopologyControlPlane(view),
	}}
	classes := map[string]topologyFields{
		topologyDeploymentKind: convertToTopologyFields(&class.Workers.MachineDeployments[0]),
		topologyPoolKind:       convertToTopologyFields(&class.Workers.MachinePools[0]),
	}
	for _, entry := range listTopologyEntries(cluster) {
		desired = append(desired, desiredMember{entry.kind + " " + entry.name, convertToTopologyFields(entry.content), classes[entry.kind], entry.findWorker(workers)})
	}
	return desired
}

// getValue returns the entry's value, which overrides the class's.
func (desired desiredMember) getValue(path string) any {
	if value := desired.entry.getValue(path); value != nil {
		return value
	}
	return desired.class.getValue(path)
}

func (desired desiredMember) hasHealthCheck() bool {
	return desired.entry.getValue("healthCheck.enabled") != false && desired.getValue("healthCheck.checks") != nil
}

func compareTopologyValue(path string, actual, expected any) error {
	if !reflect.DeepEqual(actual, expected) {
		return fmt.Errorf("%s is %v, expected %v", path, actual, expected)
	}
	return nil
}

func (desired desiredMember) checkFields() error {
	actual, paths := convertToTopologyFields(desired.member.object), topologyPathsByKind[desired.member.kind]
	var errs []error
	compare := func(source, target string) {
		isDefaulted := source == "replicas" || source == "rollout.strategy" ||
			source == "deletion.nodeDeletionTimeoutSeconds" && desired.member.kind == topologyPoolKind
		if expected := desired.getValue(source); expected != nil || !isDefaulted {
			errs = append(errs, compareTopologyValue(target, actual.getValue(target), expected))
		}
	}
	compare("replicas", "spec.replicas")
	for source, target := range paths.specFields {
		compare(source, "spec."+target)
	}
	common := []string{"deletion.nodeDrainTimeoutSeconds", "deletion.nodeVolumeDetachTimeoutSeconds", "deletion.nodeDeletionTimeoutSeconds", "taints"}
	for _, path := range append(common, paths.machineFields...) {
		compare(path, paths.machineTemplate+".spec."+path)
	}
	for _, source := range []string{"metadata.labels", "metadata.annotations"} {
		expected := desired.class.getUserEntries(source)
		maps.Copy(expected, desired.entry.getUserEntries(source))
		for _, target := range []string{source, paths.machineTemplate + "." + source} {
			errs = append(errs, compareTopologyValue(target, actual.getUserEntries(target), expected))
		}
	}
	return errors.Join(errs...)
}

func (desired desiredMember) checkTemplates(view *reconcilers.View, cluster *clusterv1.Cluster) error {
	for index, reference := range desired.member.references {
		object := getTopologyObject(view, reference)
		if object == nil {
			return fmt.Errorf("%s %s does not exist", reference.Kind, reference.Name)
		}
		name := desired.class.getValue(topologyPathsByKind[desired.member.kind].classTemplates[index] + ".templateRef.name").(string)
		classTemplate := getTopologyObject(view, newProviderReference(strings.TrimSuffix(reference.Kind, templateSuffix)+templateSuffix, name))
		expected := topologyFields(classTemplate.Object).getValue("spec.template.spec").(map[string]any)
		if variables := cluster.Spec.Topology.Variables; len(variables) > 0 && index == 0 && desired.member.kind == topologyDeploymentKind {
			overrides := desired.member.findEntry(cluster).content.(*clusterv1.MachineDeploymentTopology).Variables.Overrides
			expected["version"], expected[topologyVariable] = desired.member.version, strings.Trim(string(append(overrides, variables...)[0].Value.Raw), `"`)
		}
		path := "spec"
		if isTopologyTemplate(object) {
			path = "spec.template.spec"
		}
		if err := cmp.Or(
			compareTopologyValue(path, topologyFields(object.Object).getValue(path), expected),
			compareTopologyValue("the annotation cloned-from-name", object.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation], name),
		); err != nil {
			return fmt.Errorf("%s %s: %w", reference.Kind, reference.Name, err)
		}
	}
	return nil
}

func (desired desiredMember) checkHealthCheck(view *reconcilers.View) error {
	healthCheck := view.Get[*clusterv1.MachineHealthCheck](Cluster.Namespace, desired.member.object.GetName())
	if err := compareTopologyValue("the existence of its MachineHealthCheck", healthCheck != nil, desired.hasHealthCheck()); err != nil || healthCheck == nil {
		return err
	}
	selector := map[string]string{clusterv1.ClusterTopologyOwnedLabel: "", clusterv1.MachineControlPlaneLabel: ""}
	if desired.member.isWorker() {
		selector = map[string]string{clusterv1.ClusterTopologyOwnedLabel: "", clusterv1.ClusterTopologyMachineDeploymentNameLabel: desired.member.entryName}
	}
	return errors.Join(
		compareTopologyValue("its MachineHealthCheck's checks", convertToTopologyFields(healthCheck).getValue("spec.checks"), desired.getValue("healthCheck.checks")),
		compareTopologyValue("its MachineHealthCheck's selector", healthCheck.Spec.Selector.MatchLabels, selector),
	)
}
