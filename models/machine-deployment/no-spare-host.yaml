# With capacity equal to replicas, the default limits deadlock: the new Machine needs the host of an
# old one, and no old Machine may be deleted before the new one is available.
system: machine-deployment
replicas: 2
capacity: 2
expect:
  converges: violated
