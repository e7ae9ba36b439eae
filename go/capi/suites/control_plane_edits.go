package suites

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// foreignHook is the pre-terminate hook of another controller.
const foreignHook = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/example"

var (
	changeKCPArguments = reconcilers.NewEdit("changes the arguments of every component", func(kcp *controlplanev1.KubeadmControlPlane) {
		newArguments := func(value string) []bootstrapv1.Arg { return []bootstrapv1.Arg{{Name: "example", Value: &value}} }
		config := &kcp.Spec.KubeadmConfigSpec.ClusterConfiguration
		config.APIServer.ExtraArgs, config.ControllerManager.ExtraArgs = newArguments("for-api-server"), newArguments("for-controller-manager")
		config.Scheduler.ExtraArgs, config.Etcd.Local.ExtraArgs = newArguments("for-scheduler"), newArguments("for-etcd")
	})
	changeKCPMutableFields = reconcilers.NewEdit("changes the fields that propagate without a rollout", func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Spec.MachineTemplate.ObjectMeta = clusterv1.ObjectMeta{Labels: map[string]string{addedKey: "b"}, Annotations: map[string]string{addedKey: "b"}}
		kcp.Spec.MachineTemplate.Spec.Deletion.NodeDrainTimeoutSeconds = new(int32(11))
	})
	pauseKCP = reconcilers.NewEdit("adds the paused annotation", func(kcp *controlplanev1.KubeadmControlPlane) {
		metav1.SetMetaDataAnnotation(&kcp.ObjectMeta, clusterv1.PausedAnnotation, "")
	})
	exhaustCapacity = reconcilers.NewEdit("exhausts the infrastructure's capacity", func(kcp *controlplanev1.KubeadmControlPlane) {
		metav1.SetMetaDataAnnotation(&kcp.ObjectMeta, noCapacityAnnotation, "")
	})
	resumeKCP = reconcilers.NewEdit("removes the paused annotation", func(kcp *controlplanev1.KubeadmControlPlane) {
		delete(kcp.Annotations, clusterv1.PausedAnnotation)
	})
	deleteKCP = reconcilers.Edit{Name: "deletes the KubeadmControlPlane", Apply: func(editor *reconcilers.Editor) {
		editor.Delete(editor.First[*controlplanev1.KubeadmControlPlane]())
	}}
	createWorkerMachine = reconcilers.Edit{Name: "creates a worker", Apply: func(editor *reconcilers.Editor) {
		editor.Create(&clusterv1.Machine{Name: "worker", Spec: clusterv1.MachineSpec{
			ClusterName: Cluster.Name, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("bootstrap")},
			InfrastructureRef: newProviderReference(infraMachineKind, "worker"),
		}})
	}}
	deleteWorkerMachine = reconcilers.NewUserRule("is deleted by the user", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if !isControlPlaneMachine(machine) {
			editor.Delete(machine)
		}
	})
	addForeignHook = editKCPMachine(0, "gets another pre-terminate hook", func(_ *reconcilers.Editor, machine *clusterv1.Machine) {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, foreignHook, "")
	})
	removeForeignHook = reconcilers.NewRule("completes the other pre-terminate hook", func(_ *reconcilers.Editor, machine *clusterv1.Machine) {
		if isDrained(machine) {
			delete(machine.Annotations, foreignHook)
		}
	})
	expireCertificates = editKCPMachine(0, "has certificates that expire in a day", func(_ *reconcilers.Editor, machine *clusterv1.Machine) {
		machine.Status.CertificatesExpiryDate = metav1.NewTime(reconcilers.StartTime.AddDate(0, 0, 1))
	})
)

func setKCPVersion(version string) reconcilers.Edit {
	return reconcilers.NewEdit("changes the version to "+version, func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Spec.Version = version })
}

func setKCPImage(image string) reconcilers.Edit {
	return reconcilers.NewEdit("changes the infrastructure template to "+image, func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Spec.MachineTemplate.Spec.InfrastructureRef.Name = image
	})
}

func setKCPReplicas(replicas int32) reconcilers.Edit {
	return reconcilers.NewEdit(fmt.Sprint("changes replicas to ", replicas), func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Spec.Replicas = &replicas })
}

func setKCPRolloutAfter(offset time.Duration) reconcilers.Edit {
	return reconcilers.NewEdit(fmt.Sprintf("sets rollout.after to %v from the start", offset), func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Spec.Rollout.After = metav1.NewTime(reconcilers.StartTime.Add(offset))
	})
}

// editKCPMachine returns an edit of the Machine at index in order of age, oldest first. effect is a
// phrase that follows the Machine.
func editKCPMachine(index int, effect string, update func(*reconcilers.Editor, *clusterv1.Machine)) reconcilers.Edit {
	return reconcilers.Edit{Name: fmt.Sprintf("injects: the Machine at index %d %s", index, effect), Apply: func(editor *reconcilers.Editor) {
		machines := readKCPState(editor.View).machines
		machine := machines[min(index, len(machines)-1)]
		update(editor, machine)
		editor.Update(machine)
	}}
}

func deleteKCPMachine(index int) reconcilers.Edit {
	return reconcilers.Edit{Name: fmt.Sprint("deletes the Machine at index ", index), Apply: func(editor *reconcilers.Editor) {
		editor.Delete(readKCPState(editor.View).machines[index])
	}}
}
