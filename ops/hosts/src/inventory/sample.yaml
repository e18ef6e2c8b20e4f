# The same hosts as in sample.ini.
all:
  hosts:
    localhost: {ansible_connection: local}
  vars:
    ansible_user: nobody
    ansible_become_password: "it's #1"
    ansible_ssh_common_args: >-
      -o StrictHostKeyChecking=no
      -J jump@gate:2200
    motd: "{{ lookup('file', 'motd') }}"
  children:
    k8s_cluster:
      vars:
        ansible_user: ops
      children:
        kube_control_plane:
          hosts:
            CP_1:  # the old one
              ansible_host: 192.0.2.11
              ip: 198.51.100.11
              rudderpost_labels: {disk: ssd}
        kube_node:
          hosts:
            node[01:04:2]:
              ansible_port: 2222
          children:
            gpu:
gpu:
  vars: {ansible_user: admin}
  hosts:
    gpu-[a:b]:
    gpu-b:
      ansible_host: "2001:db8::b"
      ansible_password: two words
      rudderpost_failure_domain: basement
databases:
  hosts: db1
rack1:
  hosts:
    CP_1:
    node[01:03:2]:
rack2:
  children:
    gpu:
