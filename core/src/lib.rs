//! The Cluster, Machine, MachineSet and MachineDeployment controllers.
