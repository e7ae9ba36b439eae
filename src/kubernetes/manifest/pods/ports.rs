//! Host ports of a pod.

use crate::input::InputError;
use crate::kubernetes::object::Field;

#[derive(Clone)]
pub struct HostPort {
    number: u16,
    protocol: String,
    /// `hostIP`; `None` binds all addresses.
    address: Option<String>,
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.number, &self.protocol) == (other.number, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

/// Whether `init_container` keeps running alongside the pod's containers.
pub fn is_sidecar(init_container: &Field) -> bool {
    init_container.get_path("restartPolicy").read_identifier() == "Always"
}

/// Returns the host ports of containers and sidecars: all their ports with `hostNetwork`.
pub fn parse_host_ports(spec: &Field) -> Result<Vec<HostPort>, InputError> {
    let uses_host_network = spec.get_path("hostNetwork").read_value()? == Some(true);
    let mut containers = spec.get_path("initContainers").read_items()?;
    containers.retain(is_sidecar);
    containers.extend(spec.get_path("containers").read_items()?);
    let mut ports = Vec::new();
    for container in containers {
        for port in container.get_path("ports").read_items()? {
            let read_port = |key| port.get_path(key).read_value::<u16>();
            let number = match read_port("hostPort")? {
                None | Some(0) if uses_host_network => read_port("containerPort")?,
                number => number,
            };
            let read =
                |key| Some(port.get_path(key).read_identifier()).filter(|text| !text.is_empty());
            ports.extend(number.filter(|&number| number > 0).map(|number| HostPort {
                number,
                protocol: read("protocol").unwrap_or_else(|| "TCP".to_owned()),
                address: read("hostIP").filter(|address| address != "0.0.0.0"),
            }));
        }
    }
    Ok(ports)
}
