//! Volumes that constrain pod placement.

use super::selector::parse_strings;
use crate::input::InputError;
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::scheduler::AccessMode::{self, InlineDisk, ReadWriteOnce, ReadWriteOncePod};
use crate::kubernetes::scheduler::Volume;

/// Volume sources that any number of pods can mount on any node.
const SHAREABLE_SOURCES: &str = "name configMap secret emptyDir hostPath projected downwardAPI image ephemeral csi nfs cephfs glusterfs azureFile gitRepo quobyte";

const ATTACHED_DISK_MODES: &[AccessMode] = &[InlineDisk, ReadWriteOnce];

/// Inline disk sources: the source name, the field that identifies the disk, and its access modes.
const INLINE_DISKS: [(&str, &str, &[AccessMode]); 7] = [
    ("gcePersistentDisk", "pdName", ATTACHED_DISK_MODES),
    ("awsElasticBlockStore", "volumeID", ATTACHED_DISK_MODES),
    ("iscsi", "iqn", &[InlineDisk]),
    ("rbd", "image", &[InlineDisk]),
    ("azureDisk", "diskName", &[ReadWriteOnce]),
    ("cinder", "volumeID", &[ReadWriteOnce]),
    ("vsphereVolume", "volumePath", &[ReadWriteOnce]),
];

/// PersistentVolume sources that are mounted without an attach operation.
const NON_ATTACHABLE_SOURCES: &str = "nfs cephfs glusterfs azureFile hostPath local";

#[derive(Clone, Default)]
pub struct PodVolumes {
    pub claims: Vec<String>,
    pub disks: Vec<Volume>,
    /// Volume sources that are not modelled.
    pub unknown_sources: Vec<String>,
    /// The pod has a generic ephemeral volume, which creates one claim per pod.
    pub has_ephemeral: bool,
}

impl PodVolumes {
    pub fn from_spec(spec: &Field) -> Result<Self, InputError> {
        let mut mounts = Self::default();
        for volume in spec.get_path("volumes").read_items()? {
            for (source, field) in volume.read_entries()? {
                if field.is_set() {
                    mounts.add_source(source, &field)?;
                }
            }
        }
        Ok(mounts)
    }

    fn add_source(&mut self, source: String, field: &Field) -> Result<(), InputError> {
        self.has_ephemeral |= source == "ephemeral";
        if source == "persistentVolumeClaim" {
            let name = field.get_path("claimName").read_identifier();
            self.claims.push(name);
        } else if let Some(&(_, key, modes)) = INLINE_DISKS.iter().find(|disk| disk.0 == source) {
            let can_share = matches!(&source[..], "gcePersistentDisk" | "iscsi" | "rbd");
            if !(can_share && field.get_path("readOnly").read_value()? == Some(true)) {
                for &access in modes {
                    let name = field.get_path(key).read_identifier();
                    self.disks.push(Volume { name, access });
                }
            }
        } else if !SHAREABLE_SOURCES.split(' ').any(|known| known == source) {
            self.unknown_sources.push(source);
        }
        Ok(())
    }
}

pub struct VolumeClaim<'a> {
    object: &'a Object,
    /// The bound PersistentVolume, if it is in the input.
    pub volume: Option<&'a Object>,
}

impl<'a> VolumeClaim<'a> {
    pub fn new(object: &'a Object, volumes: &[&'a Object]) -> Self {
        let volume_name = object.get_path("spec.volumeName").read_identifier();
        let is_bound = |volume: &&Object| {
            volume.name == volume_name
                || volume.get_path("spec.claimRef.name").read_identifier() == object.name
        };
        let volume = volumes.iter().copied().find(is_bound);
        Self { object, volume }
    }

    /// Returns the effective access restriction, or `None` if the claim can be shared.
    /// ReadWriteOnce is enforced on attach, so file shares and node-local volumes are exempt.
    pub fn resolve_access_mode(&self) -> Result<Option<AccessMode>, InputError> {
        let modes = parse_strings(&self.object.get_path("spec.accessModes"))?;
        if modes.iter().any(|mode| mode == "ReadWriteOncePod") {
            return Ok(Some(ReadWriteOncePod));
        }
        let is_never_attached = |volume: &Object| {
            let mut sources = NON_ATTACHABLE_SOURCES.split(' ');
            sources.any(|source| volume.get_path("spec").get_key(source).is_set())
        };
        let is_shared = modes.iter().any(|mode| mode.ends_with("Many"))
            || self.volume.is_some_and(is_never_attached);
        Ok((!is_shared).then_some(ReadWriteOnce))
    }

    /// Whether this is a static ReadWriteOnce claim (often a file share) whose volume is unknown.
    pub fn has_unknown_static_volume(&self) -> Result<bool, InputError> {
        let is_static = self.object.get_path("spec.storageClassName").to_raw_value() == "";
        let is_unknown = is_static && self.volume.is_none();
        Ok(is_unknown && self.resolve_access_mode()? == Some(ReadWriteOnce))
    }
}
