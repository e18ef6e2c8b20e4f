//! Tests against a real kube-apiserver and etcd, and real hosts. One binary, because linking is slow.
#![cfg(test)]

mod bundle;
mod commands;
mod core;
mod kubeadm;
mod lab;
mod local;
mod manager;
mod ssh;
