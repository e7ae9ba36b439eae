package suites

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

const (
	// topologyVariable is the ClusterClass's variable, and the field that a patch copies it to.
	topologyVariable = "size"
	// unmanagedLabel is set on workers by another writer than the reconciler.
	unmanagedLabel = "example.com/unmanaged"
)

func addTopologyWorkers(deployments, pools string) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
		workers := &cluster.Spec.Topology.Workers
		for name := range strings.FieldsSeq(deployments) {
			workers.MachineDeployments = append(workers.MachineDeployments, clusterv1.MachineDeploymentTopology{Class: "deployment", Name: name, Replicas: new(int32(1))})
		}
		for name := range strings.FieldsSeq(pools) {
			workers.MachinePools = append(workers.MachinePools, clusterv1.MachinePoolTopology{Class: "pool", Name: name, Replicas: new(int32(1))})
		}
	}
}

func removeTopologyEntry(name string) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
		workers := &cluster.Spec.Topology.Workers
		workers.MachineDeployments = slices.DeleteFunc(workers.MachineDeployments, func(entry clusterv1.MachineDeploymentTopology) bool { return entry.Name == name })
		workers.MachinePools = slices.DeleteFunc(workers.MachinePools, func(entry clusterv1.MachinePoolTopology) bool { return entry.Name == name })
	}
}

// setTopologyReplicas leaves the replicas to another writer if replicas is nil.
func setTopologyReplicas(replicas *int32) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
		topology := &cluster.Spec.Topology
		topology.ControlPlane.Replicas = replicas
		for index := range topology.Workers.MachineDeployments {
			topology.Workers.MachineDeployments[index].Replicas = replicas
		}
		for index := range topology.Workers.MachinePools {
			topology.Workers.MachinePools[index].Replicas = replicas
		}
	}
}

func annotateTopologyCluster(key, value string) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) { cluster.Annotations[key] = value }
}

func removeTopologyClusterAnnotation(key string) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) { delete(cluster.Annotations, key) }
}

func setTopologyPaused(isPaused bool) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) { cluster.Spec.Paused = &isPaused }
}

func annotateTopologyEntry(name, key string) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
		for _, entry := range listTopologyEntries(cluster) {
			if entry.name == name {
				entry.metadata.Annotations = map[string]string{key: ""}
			}
		}
	}
}

func setTopologyClassVersions(versions string) topologyUpdate {
	return func(_ *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
		class.KubernetesVersions = strings.Fields(initialVersion + " " + versions)
	}
}

func useTopologyPlanExtension(_ *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
	class.Upgrade.External.GenerateUpgradePlanExtension = "lifecycle"
}

// setTopologyClassTemplates selects templates by name, such as "pool-v2", for the role before the last "-".
func setTopologyClassTemplates(names ...string) topologyUpdate {
	return func(_ *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
		deployment, pool := &class.Workers.MachineDeployments[0], &class.Workers.MachinePools[0]
		for _, name := range names {
			switch role, suffix, _ := strings.CutLast(name, "-"); {
			case role == "cluster":
				class.Infrastructure.TemplateRef.Name, class.ControlPlane.TemplateRef.Name = name, name
			case role == "control-plane":
				class.ControlPlane.MachineInfrastructure.TemplateRef.Name = name
			case role == "pool":
				pool.Infrastructure.TemplateRef.Name, pool.Bootstrap.TemplateRef.Name = name, name
			case suffix == "alias":
				deployment.Infrastructure.TemplateRef.Name = name
			default:
				deployment.Infrastructure.TemplateRef.Name, deployment.Bootstrap.TemplateRef.Name = name, name
			}
		}
	}
}

// useTopologyPatches copies topologyVariable and the version into each MachineDeployment's
// infrastructure template. The first entry overrides the variable.
func useTopologyPatches(cluster *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
	variable := clusterv1.ClusterClassVariable{Name: topologyVariable, Required: new(true)}
	variable.Schema.OpenAPIV3Schema.Type = "string"
	definition := clusterv1.PatchDefinition{JSONPatches: []clusterv1.JSONPatch{
		{Op: "add", Path: "/spec/template/spec/version", ValueFrom: &clusterv1.JSONPatchValue{Variable: "builtin.machineDeployment.version"}},
		{Op: "add", Path: "/spec/template/spec/" + topologyVariable, ValueFrom: &clusterv1.JSONPatchValue{Variable: topologyVariable}},
	}}
	definition.Selector = clusterv1.PatchSelector{APIVersion: providerGroupVersion.String(), Kind: infraMachineKind + templateSuffix}
	definition.Selector.MatchResources.MachineDeploymentClass = &clusterv1.PatchSelectorMatchMachineDeploymentClass{Names: []string{"deployment"}}
	class.Variables = []clusterv1.ClusterClassVariable{variable}
	class.Patches = []clusterv1.ClusterClassPatch{{Name: "machines", Definitions: []clusterv1.PatchDefinition{definition}}}
	cluster.Spec.Topology.Variables = listTopologyVariables("small")
	cluster.Spec.Topology.Workers.MachineDeployments[0].Variables.Overrides = listTopologyVariables("medium")
}

func listTopologyVariables(value string) []clusterv1.ClusterVariable {
	return []clusterv1.ClusterVariable{{Name: topologyVariable, Value: apiextensionsv1.JSON{Raw: fmt.Appendf(nil, "%q", value)}}}
}

func changeTopologyVariable(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
	cluster.Spec.Topology.Variables = listTopologyVariables("large")
}

// setTopologyFields sets every propagated field, to a different value for each field and seed. It
// decodes into the class or the entries, which have the same JSON paths and ignore unknown fields.
func setTopologyFields(seed int, key string, targets ...any) {
	for index, target := range targets {
		base := 100*seed + 10*index
		metadata := map[string]string{initialKey: fmt.Sprint(base), key: fmt.Sprint(base + 1)}
		fields := topologyFields{
			"metadata": clusterv1.ObjectMeta{Labels: metadata, Annotations: metadata},
			"deletion": topologyFields{
				"nodeDrainTimeoutSeconds": base + 2, "nodeVolumeDetachTimeoutSeconds": base + 3, "nodeDeletionTimeoutSeconds": base + 4,
				"order": []string{"Oldest", "Newest"}[seed%2],
			},
			"minReadySeconds": base + 5,
			"failureDomain":   fmt.Sprint("zone-", base),
			"failureDomains":  []string{fmt.Sprint("zone-", base)},
			"readinessGates":  []clusterv1.MachineReadinessGate{{ConditionType: fmt.Sprint("Gate", base)}},
			"taints": []clusterv1.MachineTaint{{
				Key: fmt.Sprint("example.com/", base), Effect: corev1.TaintEffectNoSchedule, Propagation: clusterv1.MachineTaintPropagationAlways,
			}},
			"rollout": topologyFields{"strategy": parseStrategy(fmt.Sprintf("%d/%d", base+6, base+7))},
			"healthCheck": topologyFields{
				"checks":      topologyFields{"nodeStartupTimeoutSeconds": base + 8},
				"remediation": topologyFields{"maxInFlight": intstr.FromInt(base + 9)},
			},
		}
		switch target.(type) {
		case *clusterv1.MachinePoolClass, *clusterv1.MachinePoolTopology:
			// The MachinePool webhook rejects taints.
			delete(fields, "taints")
		}
		encoded, err := json.Marshal(fields)
		must(err)
		must(json.Unmarshal(encoded, target))
	}
}

func setTopologyClassFields(_ *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
	setTopologyFields(1, initialKey, &class.ControlPlane, &class.Workers.MachineDeployments[0], &class.Workers.MachinePools[0])
}

func setTopologyEntryFields(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
	targets := []any{&cluster.Spec.Topology.ControlPlane}
	for _, entry := range listTopologyEntries(cluster) {
		targets = append(targets, entry.content)
	}
	setTopologyFields(2, addedKey, targets...)
}

func clearTopologyEntryFields(cluster *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
	names := map[string]string{}
	for _, entry := range listTopologyEntries(cluster) {
		names[entry.kind] += " " + entry.name
	}
	cluster.Spec.Topology.ControlPlane, cluster.Spec.Topology.Workers = clusterv1.ControlPlaneTopology{Replicas: new(int32(1))}, clusterv1.WorkersTopology{}
	addTopologyWorkers(names[topologyDeploymentKind], names[topologyPoolKind])(cluster, class)
}

func useTopologyHealthChecks(_ *clusterv1.Cluster, class *clusterv1.ClusterClassSpec) {
	class.ControlPlane.HealthCheck.Checks.NodeStartupTimeoutSeconds = new(int32(100))
	class.Workers.MachineDeployments[0].HealthCheck.Checks.NodeStartupTimeoutSeconds = new(int32(200))
}

// setTopologyHealthChecks applies to the control plane and the first MachineDeployment.
func setTopologyHealthChecks(isEnabled bool) topologyUpdate {
	return func(cluster *clusterv1.Cluster, _ *clusterv1.ClusterClassSpec) {
		topology := &cluster.Spec.Topology
		topology.ControlPlane.HealthCheck.Enabled, topology.Workers.MachineDeployments[0].HealthCheck.Enabled = &isEnabled, &isEnabled
	}
}

var deleteTopologyCluster = reconcilers.Edit{Name: "deletes the Cluster", Apply: func(editor *reconcilers.Editor) {
	editor.Delete(getTopologyCluster(editor.View))
}}

var scaleTopologyDeploymentsDirectly = reconcilers.NewEdit("scales and labels the MachineDeployments directly", func(deployment *clusterv1.MachineDeployment) {
	deployment.Spec.Replicas = new(int32(5))
	metav1.SetMetaDataLabel(&deployment.ObjectMeta, unmanagedLabel, "a")
})

// resumeDeferredWorkers waits for the other workers, so the scenario converges only if those upgrade.
var resumeDeferredWorkers = reconcilers.NewUserRule("loses its defer and hold annotations", func(editor *reconcilers.Editor, cluster *clusterv1.Cluster) {
	controlPlane, workers, entries := getTopologyControlPlane(editor.View), listTopologyWorkers(editor.View), listTopologyEntries(cluster)
	if controlPlane == nil || controlPlane.isUpgrading(editor.View) || getStepBefore(getTopologyPlan(editor.View).workers, controlPlane.version) == "" {
		return
	}
	for _, entry := range entries {
		if worker := entry.findWorker(workers); worker != nil && !entry.isDeferred && !worker.hasCompleted(editor.View, controlPlane.version) {
			return
		}
	}
	for _, entry := range entries {
		entry.metadata.Annotations = nil
	}
})

// newSecondUpgradeRule upgrades from previous as soon as the Cluster webhook admits it.
func newSecondUpgradeRule(previous, next string) reconcilers.Rule {
	return reconcilers.NewUserRule("is set to "+next, func(editor *reconcilers.Editor, cluster *clusterv1.Cluster) {
		isPending := isHookPending(cluster, afterClusterUpgrade)
		if cluster.Spec.Topology.Version == previous && !isPending && checkTopologyVersion(editor.View, listTopologyMembers(editor.View), previous) == nil {
			upgradeTopology(next, next).Apply(editor)
		}
	})
}
