//! `plan`, held against what the real controllers then do. The tests play a provider and the kubelets, and the
//! management API server doubles as the workload cluster.

mod kubeadm;
mod stage;
mod workers;
