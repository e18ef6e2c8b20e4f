//! Tests against a real kube-apiserver and etcd, and real hosts. One binary, because linking is slow.
#![cfg(test)]

mod addons;
mod bundle;
mod commands;
mod convert;
mod core;
mod diagnose;
mod inmemory;
mod install;
mod kubeadm;
mod lab;
mod local;
mod manager;
mod monitoring;
mod moving;
mod plan;
mod protection;
mod ssh;
mod status;
mod stretch;
mod topology;
